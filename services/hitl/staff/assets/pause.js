// Saves and restores a pause's form, and shows what is typed into it. The form works without this script.
"use strict";

{
  const byID = (id) => document.getElementById(id);
  const posted = "posted" in document.documentElement.dataset;
  const form = document.querySelector("form[data-pause]");
  const valueOf = (field) => (field.type === "checkbox" ? (field.checked ? "on" : "") : field.value);
  const wordsOf = (field) => field.selectedOptions?.[0].text ?? (field.type === "checkbox" ? field.labels[0].innerText : field.value);

  // The pause was settled before this draft could be sent.
  const showUnsent = (unsent) => {
    const draft = drafts.get(unsent.dataset.pause);
    const typed = Object.values(draft?.fields ?? {});
    if (draft) {
      drafts.put(unsent.dataset.pause, { ...draft, sent: false });
    }
    if (typed.length > 0) {
      const element = (name, textContent) => Object.assign(document.createElement(name), { textContent });
      unsent.querySelector("dl").replaceChildren(...typed.flatMap(({ label, words }) => [element("dt", label), element("dd", words)]));
      unsent.hidden = false;
    }
  };

  const attend = () => {
    const pause = form.dataset.pause;
    const fields = [...form.querySelectorAll("[data-was]")];
    const changed = () => fields.filter((field) => valueOf(field) !== field.dataset.was);
    const editable = fields.filter((field) => field.closest("#approve"));
    const edits = () => JSON.stringify(editable.map(valueOf));
    const approve = form.querySelector("[value=approve]");
    const served = { edits: edits(), label: approve?.textContent };

    const save = (sent) => {
      const typed = changed().map((field) => [field.name, { value: valueOf(field), label: field.dataset.label, words: wordsOf(field) }]);
      if (typed.length === 0 && !sent) {
        drafts.drop(pause);
      } else {
        byID("unsaved").hidden = Boolean(drafts.put(pause, { fields: Object.fromEntries(typed), sent }));
      }
    };

    const show = () => {
      const differing = new Set(changed());
      editable.forEach((field) => field.classList.toggle("changed", differing.has(field)));
      if (approve) {
        const edited = editable.some((field) => differing.has(field));
        const shown = byID("changes") && edits() === served.edits;
        approve.textContent = shown ? served.label : edited ? approve.dataset.edited : approve.dataset.plain;
        byID("changes")?.toggleAttribute("hidden", !shown);
      }
      for (const echo of form.querySelectorAll(".echo")) {
        echo.textContent = byID("reject-text").value.trim();
      }
    };

    const set = (field, value) => {
      field[field.type === "checkbox" ? "checked" : "value"] = field.type === "checkbox" ? value !== "" : value;
    };

    const restore = () => {
      const draft = drafts.get(pause);
      for (const field of fields) {
        const typed = draft?.fields[field.name];
        if (typed) {
          set(field, typed.value);
          byID("restored").hidden = false;
          for (let details = field.closest("details"); details; details = details.parentElement.closest("details")) {
            details.open = true;
          }
        }
      }
      // It was sent, and yet the pause waits.
      byID("unapplied").hidden = !draft?.sent;
    };

    // A form that comes back from the server is newer than the draft.
    if (!posted) {
      restore();
    }
    if (posted || drafts.get(pause)) {
      save(false);
    }
    show();
    addEventListener("pageshow", (event) => {
      if (event.persisted) {
        restore();
        save(false);
        show();
      }
    });
    form.addEventListener("input", (event) => {
      if (event.target.name !== "next") {
        save(false);
        show();
      }
    });
    form.addEventListener("submit", (event) => event.defaultPrevented || save(true));
    byID("discard").addEventListener("click", () => {
      fields.forEach((field) => set(field, field.dataset.was));
      byID("restored").hidden = true;
      save(false);
      show();
    });
    byID("live").addEventListener("refreshed", () => {
      if (byID("overtaken")) {
        form.querySelectorAll("button[name=action]").forEach((button) => (button.disabled = true));
      }
    });

    const stay = "sluice-stay";
    form.elements.next.checked = sessionStorage.getItem(stay) !== "true";
    form.elements.next.addEventListener("change", (event) => sessionStorage.setItem(stay, !event.target.checked));
  };

  if (form) {
    attend();
  } else if (byID("unsent")) {
    showUnsent(byID("unsent"));
  }
}
