// The console works without this script, which keeps the queue fresh and adds comfort.
"use strict";

const refreshEvery = 2000;

function refresh(live) {
  // The answer is the same page, parsed by the browser: no text is ever turned into HTML here.
  const request = new XMLHttpRequest();
  request.open("GET", location.href);
  request.responseType = "document";
  request.timeout = 30000;
  request.onloadend = () => {
    const fresh = request.response?.getElementById("live");
    if (request.response?.querySelector("main.login") && request.status === 200) {
      location.reload();
      return;
    }
    document.getElementById("stale").hidden = Boolean(fresh);
    if (fresh && !fresh.isEqualNode(live)) {
      const focused = live.contains(document.activeElement) && document.activeElement.href;
      live.replaceChildren(...fresh.childNodes);
      [...live.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
      showCount(live);
    }
    // A tab in the background still shows the count in its title.
    setTimeout(refresh, document.hidden ? 5 * refreshEvery : refreshEvery, live);
  };
  request.send();
}

const title = document.title;

function showCount(live) {
  const count = live.querySelectorAll("li").length;
  document.title = count ? `(${count}${document.getElementById("more") ? "+" : ""}) ${title}` : title;
}

const live = document.getElementById("live");
if (live) {
  showCount(live);
  setTimeout(refresh, refreshEvery, live);
}

const form = document.getElementById("approve");
if (form?.elements.edited) {
  const { edited, original } = form.elements;
  const button = form.querySelector("button");
  const label = () => (button.textContent = edited.value === original.value ? button.dataset.plain : button.dataset.edited);
  edited.addEventListener("input", label);
  label();
}

document.addEventListener("keydown", (event) => {
  // Enter also ends the composition of a Hangul syllable.
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing && event.target.matches("textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});
