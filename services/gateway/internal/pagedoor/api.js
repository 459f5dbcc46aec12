// The page's calls to the gateway. Paths are relative, so that a proxy may serve it under a prefix.

const words = JSON.parse(document.body.dataset.words);
const language = document.documentElement.lang;
let token = sessionStorage.getItem("sluice-token");

// A Refusal has a sentence of the gateway's, which is for the user.
class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

function keepToken(given) {
  token = given;
  sessionStorage.setItem("sluice-token", given);
}

// randomUUID exists only on https and on localhost.
function newID() {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (b) => b.toString(16).padStart(2, "0")).join("");
}

// parse keeps the digits of a number that a double cannot hold, where the browser can.
function parse(text) {
  return JSON.parse(text, (_, value, context) =>
    Math.abs(value) > Number.MAX_SAFE_INTEGER && typeof value === "number" && JSON.rawJSON
      ? JSON.rawJSON(context.source)
      : value);
}

async function call(method, path, { body, signal } = {}) {
  const headers = { "A2A-Version": "1.0", "Accept-Language": language };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`./${path}`, { method, headers, signal, body: body && JSON.stringify(body) });
  if (response.ok) return response;
  const refused = await response.json().catch(() => ({}));
  throw new Refusal(refused.error?.message ?? words.offline, response.status);
}

const conversationPath = (id) => `conversations/${encodeURIComponent(id)}`;

// readPages returns so many pages of a list, or all that there are.
async function readPages(path, count, signal) {
  const pages = [];
  for (let next = ""; next !== undefined && pages.length < count; next = pages.at(-1).nextPageToken) {
    const response = await call("GET", `${path}?pageToken=${encodeURIComponent(next)}`, { signal });
    pages.push(parse(await response.text()));
  }
  return pages;
}

// sendMessage returns the message's task as soon as the input policy is through with it.
async function sendMessage(message) {
  const body = {
    message: { ...message, role: "ROLE_USER" },
    configuration: { returnImmediately: true, historyLength: 0 },
  };
  const response = await call("POST", "message:send", { body });
  return (await response.json()).task;
}

// subscribe yields a task and then its updates. EventSource cannot send a token.
async function* subscribe(taskId, signal) {
  const response = await call("POST", `tasks/${taskId}:subscribe`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines.filter((l) => l.startsWith("data:"))) yield parse(line.slice("data:".length));
  }
}

// storedPath returns the path of a link to one of the gateway's own files, or undefined.
function storedPath(url, taskId) {
  const path = url.match(/\/(files\/[\w-]+\/[\w-]+)$/)?.[1];
  return path?.startsWith(`files/${taskId}/`) ? path : undefined;
}

async function fileContent(part, taskId) {
  if (part.url) return (await call("GET", storedPath(part.url, taskId))).blob();
  return new Blob([Uint8Array.from(atob(part.raw), (c) => c.charCodeAt(0))]);
}
