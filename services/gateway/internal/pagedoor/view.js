// What the page shows. Every text enters it as a text node, and never as markup.

const $ = (id) => document.getElementById(id);
const APPROVAL_REQUEST = "sluice.approval.request.v1";
const APPROVAL_DECISION = "sluice.approval.decision.v1";
// Sluice's other notices come with a sentence that says the same.
const NOTICE = /^(llamon\.human-review\.|sluice\.outcome\.unknown\.)/;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const paragraph = (text, className = "") => element("p", { className }, text);
const button = (text, className, onclick) => element("button", { type: "button", className, onclick }, text);
const schemaOf = (part) => String(part.metadata?.schema ?? part.data?.schema);
const approvalsIn = (parts = []) => parts.find((p) => schemaOf(p) === APPROVAL_REQUEST)?.data.approvals;

// joined runs neighbouring texts together, as every other reader of an answer does.
function joined(parts) {
  const all = [];
  for (const part of parts) {
    const continues = part.text !== undefined && all.at(-1)?.text !== undefined;
    all.push(continues ? { text: all.pop().text + part.text } : part);
  }
  return all;
}

function fileView(part, taskId) {
  const name = part.filename || words.file;
  if (part.url && !storedPath(part.url, taskId)) {
    const web = /^https?:\/\//i.test(part.url);
    return web ? element("a", { href: part.url, target: "_blank", rel: "noreferrer" }, name) : paragraph(name);
  }
  return button(name, "file", () => attempt(async () => {
    // As plain bytes, so that no browser opens a child's file as a page of this origin.
    const content = new Blob([await fileContent(part, taskId)], { type: "application/octet-stream" });
    const href = URL.createObjectURL(content);
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }));
}

function partView(part, taskId) {
  if (part.text !== undefined) return part.text && paragraph(part.text);
  if (part.data === undefined) return fileView(part, taskId);
  if (NOTICE.test(schemaOf(part))) return undefined;
  if (schemaOf(part) === APPROVAL_DECISION && Array.isArray(part.data.decisions)) {
    const said = { approve: words.approved, edit: words.approved, reject: words.rejected };
    return paragraph(part.data.decisions.map((d) => said[d?.action] ?? d?.text).join("\n"));
  }
  return element("pre", {}, part.filename && `${part.filename} `, JSON.stringify(part.data, null, 2));
}

function approvalView(approval, exchange) {
  const choices = ["approve", "reject"]
    .filter((action) => exchange.open && approval.allowed.includes(action))
    .map((action) => button(words[action], action === "approve" ? "primary approve" : "reject",
      () => decide(exchange.taskId, approval.approvalId, action)));
  // A pause from an earlier release has no question of its own.
  const question = approval.question ?? JSON.stringify(approval.input, null, 2);
  const row = choices.length > 0 && element("div", { className: "choices" }, ...choices);
  return element("div", {}, paragraph(question), row);
}

function answerViews(exchange) {
  const { taskId, state, failure, note, answer = [] } = exchange;
  const approvals = state === "STATE_INPUT_REQUIRED" && approvalsIn(answer);
  const views = approvals
    ? approvals.map((approval) => approvalView(approval, exchange))
    : joined(answer).map((part) => partView(part, taskId));
  if (approvals && !approvals[0].question) views.unshift(partView(answer[0], taskId));
  // A refused reply comes before the question that is asked again, and any other failure ends the answer.
  if (failure) views[state === "STATE_INPUT_REQUIRED" ? "unshift" : "push"](paragraph(failure.message, "failure"));
  if (state === "STATE_CANCELED") views.push(paragraph(words.stopped, "note"));
  // Whoever reads only of the failure would ask again, and have it done twice.
  const cutShort = exchange.hadSideEffect && ["STATE_FAILED", "STATE_CANCELED"].includes(state);
  if (cutShort && failure?.message !== words.may_have_run) views.push(paragraph(words.may_have_run, "failure"));
  if (state === "STATE_WORKING") views.push(paragraph(note || words.working, "note working"));
  return views;
}

function bubble(className, label, views) {
  return views.some(Boolean) && element("article", { className: `message ${className}`, ariaLabel: label }, ...views);
}

function exchangeView(exchange) {
  const request = (exchange.request ?? []).map((part) => partView(part, exchange.taskId));
  return element("div", { ariaBusy: String(exchange.state === "STATE_WORKING") },
    bubble("request", words.you, request), bubble("answer", document.title, answerViews(exchange)));
}

const drawnFrom = new WeakMap();

// draw makes a list's children show the items. It leaves alone those that have not changed, which keeps
// a selection and the focus, and spares a screen reader the whole list again.
function draw(list, items, view) {
  const unused = Map.groupBy([...list.children], (child) => drawnFrom.get(child));
  const children = items.map((item) => {
    const key = JSON.stringify(item);
    const child = unused.get(key)?.shift() ?? view(item);
    drawnFrom.set(child, key);
    return child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  let next = list.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else list.insertBefore(child, next);
  }
}

// The end stays in sight as an answer grows or a keyboard opens, until the reader scrolls up.
let atEnd = true;
let scrolledTo = 0;

function scrollToEnd() {
  atEnd = true;
  $("scroller").scrollTop = $("scroller").scrollHeight;
}

$("scroller").addEventListener("scroll", ({ target: { scrollTop, scrollHeight, clientHeight } }) => {
  atEnd = scrollHeight - scrollTop - clientHeight < 24 || atEnd && scrollTop >= scrolledTo;
  scrolledTo = scrollTop;
});
const resized = new ResizeObserver(() => atEnd && scrollToEnd());
resized.observe($("scroller"));
resized.observe($("transcript"));

function conversationView({ contextId, title, current }) {
  const href = `#${new URLSearchParams({ c: contextId })}`;
  const link = element("a", { href, ariaCurrent: current ? "page" : null }, title || words.untitled);
  return element("li", {}, link, button(words.delete, "quiet", () => deleteConversation(contextId)));
}

function showProblem(sentence) {
  $("problem").textContent = sentence;
  $("problem").hidden = !sentence;
}
