// What the page does. It shows the stored transcript, and lays over it only what is on its way: a message
// that is being sent, and an answer that is streaming. So a reload shows the same.

// A browser keeps six connections to a host, for all of its tabs. So a tab that is hidden has no stream.
const MOST_STREAMS = 2;
const RETRY_MS = 2000;

// chat is the conversation that is shown. Work for an earlier one finds its signal aborted.
let chat;
let listedPages = 1;

// attempt reports whether an action has worked, and otherwise tells the user why not.
async function attempt(action) {
  try {
    await action();
    return true;
  } catch (error) {
    if (error.status === 401) askForToken();
    else if (error.name !== "AbortError") showProblem(error instanceof Refusal ? error.message : words.offline);
    return false;
  }
}

function askForToken() {
  chat?.leave.abort();
  showProblem(token ? words.token_refused : "");
  $("composer").hidden = true;
  $("login").hidden = false;
  $("token").focus();
}

// show opens the conversation that the address names, or a new one.
function show() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (fragment.has("token")) keepToken(fragment.get("token"));
  const contextId = fragment.get("c") || newID();
  history.replaceState(null, "", `#${new URLSearchParams({ c: contextId })}`);
  chat?.leave.abort();
  chat = { contextId, exchanges: [], pages: 1, loads: 0, streams: new Map(), leave: new AbortController() };
  if (document.body.dataset.needsToken === "true" && !token) return askForToken();
  showProblem("");
  $("login").hidden = true;
  $("composer").hidden = false;
  $("menu").ariaExpanded = "false";
  $("text").focus();
  render();
  scrollToEnd();
  reload(chat);
  listConversations();
}

function listConversations() {
  return attempt(async () => {
    const pages = await readPages("conversations", listedPages);
    const listed = pages.flatMap((page) => page.conversations ?? []);
    const items = listed.map(({ contextId, title }) => ({ contextId, title, current: contextId === chat.contextId }));
    draw($("conversations"), items, conversationView);
    $("more").hidden = !pages.at(-1).nextPageToken;
  });
}

// reload reads the transcript again, until that works or a later reload has taken over.
async function reload(c) {
  const load = ++c.loads;
  const current = () => load === c.loads && !c.leave.signal.aborted;
  const taken = c.outgoing?.taken && c.outgoing;
  let pages;
  for (let wait = RETRY_MS; current(); wait = Math.min(2 * wait, 30_000)) {
    const read = await attempt(async () => {
      pages = await readPages(conversationPath(c.contextId), c.pages, c.leave.signal).catch((error) => {
        if (error.status === 404) return [{}];
        throw error;
      });
    });
    if (read) break;
    c.failed = true;
    await new Promise((wake) => setTimeout(wake, wait));
  }
  if (!current()) return;
  if (c.failed) showProblem("");
  c.failed = false;
  c.loaded = true;
  c.hasEarlier = Boolean(pages.at(-1).nextPageToken);
  c.exchanges = pages.reverse().flatMap((page) => page.exchanges ?? []);
  const lastOfTask = new Map(c.exchanges.map((e) => [e.taskId, e]));
  for (const e of lastOfTask.values()) e.open = ["STATE_WORKING", "STATE_INPUT_REQUIRED"].includes(e.state);
  const stored = c.exchanges.some((e) => e.messageId === c.outgoing?.messageId);
  if (stored || taken === c.outgoing) c.outgoing = undefined;
  followOpenTasks(c);
  render();
}

const running = (c) => c.exchanges.filter((e) => e.state === "STATE_WORKING");

function render() {
  const shown = chat.exchanges.map((e) =>
    e.state === "STATE_WORKING" ? { ...e, ...chat.streams.get(e.taskId)?.soFar } : e);
  if (chat.outgoing) shown.push({ request: chat.outgoing.parts, state: "STATE_WORKING" });
  $("earlier").hidden = !chat.hasEarlier;
  $("empty").hidden = !chat.loaded || shown.length > 0;
  $("stop").hidden = !chat.outgoing && running(chat).length === 0;
  $("send").disabled = Boolean(chat.outgoing);
  draw($("transcript"), shown, exchangeView);
  for (const choice of document.querySelectorAll(".choices button")) choice.disabled = Boolean(chat.outgoing);
}

// followOpenTasks takes the turn that runs first, and then the newest pauses, which staff may end.
function followOpenTasks(c) {
  const paused = c.exchanges.filter((e) => e.open && e.state !== "STATE_WORKING").reverse();
  const wanted = [...running(c), ...paused].slice(0, document.hidden ? 0 : MOST_STREAMS);
  for (const [taskId, stream] of c.streams) {
    if (wanted.some((e) => e.taskId === taskId)) continue;
    stream.stop.abort();
    c.streams.delete(taskId);
  }
  for (const exchange of wanted) {
    if (!c.streams.has(exchange.taskId)) follow(c, exchange.taskId);
  }
}

async function follow(c, taskId) {
  const stream = { soFar: {}, stop: new AbortController() };
  c.streams.set(taskId, stream);
  const signal = AbortSignal.any([c.leave.signal, stream.stop.signal]);
  let ended = false;
  try {
    for await (const event of subscribe(taskId, signal)) {
      const status = (event.task ?? event.statusUpdate)?.status;
      stream.soFar = fold(stream.soFar, event);
      const shown = c.exchanges.findLast((e) => e.taskId === taskId);
      // An answer that begins to stream says, without a status, that a pause is over.
      const resumed = event.artifactUpdate?.metadata.segmentId === 1 && shown?.state !== "STATE_WORKING";
      if (resumed || status && !agree(shown, status)) reload(c);
      render();
    }
  } catch (error) {
    // The usual cause is a task that has ended meanwhile. The reload shows any other.
    ended = error.status === 400 || error.status === 404;
  }
  if (ended) await reload(c);
  await new Promise((wake) => setTimeout(wake, RETRY_MS));
  if (signal.aborted) return;
  c.streams.delete(taskId);
  reload(c);
}

// agree reports whether the transcript already shows a task as its status has it.
function agree(exchange, status) {
  if (`TASK_${exchange?.state}` !== status.state) return false;
  return exchange.state === "STATE_WORKING" || Date.parse(exchange.time) === Date.parse(status.timestamp);
}

// fold returns a streaming answer and its progress note after one more event.
function fold({ answer = [] }, event) {
  const update = event.artifactUpdate;
  if (event.task) answer = event.task.artifacts?.[0].parts ?? [];
  if (update) answer = joined([...update.append ? answer : [], ...update.artifact.parts]);
  const status = (event.task ?? event.statusUpdate)?.status;
  const note = status?.state === "TASK_STATE_WORKING" && status.message?.parts.map((p) => p.text ?? "").join("");
  return { answer, note };
}

// send reports whether the gateway has taken the message. After a failure, the same content goes
// under the same id, so that it cannot count twice.
async function send(parts, taskId) {
  const c = chat;
  const content = JSON.stringify([parts, taskId]);
  const messageId = c.unsent?.content === content ? c.unsent.messageId : newID();
  const outgoing = { messageId, parts };
  c.outgoing = outgoing;
  c.unsent = { content, messageId };
  showProblem("");
  render();
  scrollToEnd();
  let task;
  outgoing.taken = await attempt(async () => {
    task = await sendMessage({ messageId, parts, taskId, contextId: c.contextId });
  });
  if (outgoing.taken) c.unsent = undefined;
  else if (c.outgoing === outgoing) c.outgoing = undefined;
  outgoing.taskId = task?.id;
  if (task && outgoing.stopped) await cancel(task.id);
  render();
  reload(c).then(listConversations);
  return outgoing.taken;
}

function decide(taskId, approvalId, action) {
  send([{ data: { schema: APPROVAL_DECISION, decisions: [{ approvalId, action }] } }], taskId);
  $("text").focus();
}

// askingTask returns the task whose question the next message answers. Any other pause is left
// standing, unless the gateway takes the message for a yes or a no.
function askingTask() {
  const last = chat.exchanges.at(-1);
  const notice = (part) => schemaOf(part) === APPROVAL_REQUEST || NOTICE.test(schemaOf(part));
  return last?.state === "STATE_INPUT_REQUIRED" && !last.answer?.some(notice) ? last.taskId : undefined;
}

function cancel(taskId) {
  return attempt(() => call("POST", `tasks/${taskId}:cancel`).catch((error) => {
    // A task that has just ended cannot be canceled, and need not be.
    if (![400, 409].includes(error.status)) throw error;
  }));
}

async function deleteConversation(contextId) {
  if (!confirm(words.delete_confirm)) return;
  const deleted = await attempt(() => call("DELETE", conversationPath(contextId)));
  if (deleted && contextId === chat.contextId) location.replace("#");
  else listConversations();
}

let composing = false;
$("text").addEventListener("compositionstart", () => { composing = true; });
$("text").addEventListener("compositionend", () => { composing = false; });

$("text").addEventListener("keydown", (event) => {
  // An input method takes Enter to finish a syllable. Safari reports that key after the composition, as 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  $("composer").requestSubmit();
});

$("composer").addEventListener("submit", async (event) => {
  event.preventDefault();
  const field = $("text");
  // A tap on the button may leave a syllable unfinished, which would come back into the emptied field.
  if (composing) field.blur();
  const text = field.value.trim();
  field.focus();
  if (!text || chat.outgoing) return;
  field.value = "";
  if (!await send([{ text }], askingTask())) field.value = [text, field.value].filter(Boolean).join("\n");
});

$("stop").addEventListener("click", async () => {
  const c = chat;
  if (c.outgoing) c.outgoing.stopped = true;
  // The last in line goes first, or it would begin when the one before it stops.
  for (const { taskId } of [...running(c), c.outgoing ?? {}].reverse()) {
    if (taskId) await cancel(taskId);
  }
  reload(c);
  $("text").focus();
});

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const given = $("token").value.trim();
  $("token").value = "";
  // No header could carry any other, and the browser would refuse it as if the network were down.
  if (!/^[ -~]+$/.test(given)) return showProblem(words.token_refused);
  keepToken(given);
  show();
});

$("earlier").addEventListener("click", () => {
  atEnd = false;
  chat.pages++;
  reload(chat);
});
$("more").addEventListener("click", () => {
  listedPages++;
  listConversations();
});
$("menu").addEventListener("click", () => { $("menu").ariaExpanded = String($("menu").ariaExpanded !== "true"); });
$("conversations").addEventListener("click", (event) => {
  if (event.target.matches("a")) $("menu").ariaExpanded = "false";
});
$("new").addEventListener("click", () => { location.hash = ""; });
document.addEventListener("visibilitychange", () => document.hidden ? followOpenTasks(chat) : reload(chat));
addEventListener("hashchange", show);
show();
