// Keeps a page's #live element fresh, and clears the screen once its viewer may no longer see it.
"use strict";

{
  const page = document.documentElement.dataset;
  const live = document.getElementById("live");
  const attending = live && "presence" in live.dataset;
  const title = document.title;
  const here = () => location.pathname + location.search;
  const tabs = new BroadcastChannel("sluice-session");
  const every = 2000;
  let timer, request;

  const clear = (answeredBy) => {
    document.title = "Sluice";
    document.body.replaceChildren();
    if (answeredBy.pathname !== "/login") {
      location.replace(here());
      return;
    }
    const why = answeredBy.searchParams.get("why") === "withdrawn" ? "withdrawn" : "ended";
    location.replace(`/login?${new URLSearchParams({ why, next: here() })}`);
  };

  const showCount = () => {
    document.title = Number(live?.dataset.count) ? `(${live.dataset.count}) ${title}` : title;
  };

  const replace = (fresh) => {
    for (const name of attending ? [] : ["source", "count"]) {
      live.dataset[name] = fresh.dataset[name] ?? "";
    }
    if (fresh.innerHTML !== live.innerHTML) {
      const links = () => [...live.querySelectorAll("a")];
      const focused = live.contains(document.activeElement) && document.activeElement.href;
      live.replaceChildren(...fresh.childNodes);
      links().find((link) => link.href === focused)?.focus({ preventScroll: true });
      live.dispatchEvent(new Event("refreshed"));
    }
    showCount();
  };

  // Between the refreshes of a list that is costly or out of sight, only the session is asked for.
  const ask = (round = 0) => {
    clearTimeout(timer);
    request?.abort();
    const slow = document.hidden || (live && "slow" in live.dataset);
    const source = (!slow || round % 5 === 0) && live?.dataset.source;
    request = new XMLHttpRequest();
    request.open(source && attending ? "POST" : "GET", source || "/session");
    // The answer is parsed by the browser: no text is ever turned into HTML here.
    request.responseType = "document";
    // An answer without a type would be read as XML, and its error page breaks the content security policy.
    request.overrideMimeType("text/html");
    request.timeout = 30000;
    request.onload = request.onerror = request.ontimeout = () => {
      const viewer = request.getResponseHeader("Sluice-Viewer");
      const gone = request.status === 403 || request.status === 404;
      if (viewer && (viewer !== page.viewer || gone)) {
        clear(new URL(request.responseURL));
        return;
      }
      const fresh = request.response?.getElementById("live");
      document.getElementById("stale").hidden = Boolean(source ? fresh : viewer);
      if (fresh) {
        replace(fresh);
      }
      timer = setTimeout(ask, every, round + 1);
    };
    request.send();
  };

  // Reloading must not send a form again.
  if ("posted" in page && page.viewer) {
    history.replaceState(null, "", here());
  }
  if (page.viewer) {
    showCount();
    timer = attending ? setTimeout(ask) : setTimeout(ask, every, 1);
    tabs.onmessage = () => ask(1);
    document.addEventListener("visibilitychange", () => document.hidden || ask());
    addEventListener("pageshow", (event) => event.persisted && ask());
    addEventListener("pagehide", () => {
      clearTimeout(timer);
      request?.abort();
      if (attending) {
        navigator.sendBeacon(live.dataset.source, new URLSearchParams({ leave: "" }));
      }
    });
  } else {
    // The login page tells the other tabs to look at their session now.
    tabs.postMessage("ended");
  }
}
