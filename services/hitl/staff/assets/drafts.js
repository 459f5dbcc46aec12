// Keeps what a person types in the browser, where it outlasts an outage and a login. It is only ever that of
// the last person who was logged in.
"use strict";

const drafts = (() => {
  const prefix = "sluice-draft ";
  const person = document.documentElement.dataset.person;
  const own = `${prefix}${person} `;
  const life = 7 * 24 * 60 * 60 * 1000;

  // Storage may be switched off or full.
  const attempt = (work) => {
    try {
      return work();
    } catch {
      return null;
    }
  };
  const read = (key) => attempt(() => JSON.parse(localStorage.getItem(key)));
  const dropAll = (unwanted) => attempt(() => {
    Object.keys(localStorage).filter((key) => key.startsWith(prefix) && unwanted(key)).forEach((key) => localStorage.removeItem(key));
  });
  const drop = (pause) => attempt(() => localStorage.removeItem(own + pause));

  if (person) {
    dropAll((key) => !key.startsWith(own) || !(Date.now() - read(key)?.time < life));
  }
  // After a refusal, the decision on show is an earlier one.
  if (!("posted" in document.documentElement.dataset)) {
    document.querySelectorAll("[data-applied]").forEach((notice) => {
      const pause = notice.dataset.applied;
      if (read(own + pause)?.sent) {
        drop(pause);
      }
    });
  }
  document.getElementById("logout")?.addEventListener("submit", () => dropAll(() => true));

  return {
    drop,
    get: (pause) => read(own + pause),
    // It reports whether the draft is stored.
    put: (pause, draft) => attempt(() => !localStorage.setItem(own + pause, JSON.stringify({ ...draft, time: Date.now() }))),
  };
})();
