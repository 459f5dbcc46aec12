// The shortcuts of the queue and of a pause. None decides by itself: a decision takes Enter as well.
"use strict";

{
  // armed is the button that a shortcut has put the focus on.
  let armed;

  // With a Korean layout, the key of A gives ㅁ.
  const letterOf = (event) => (/^[a-z/]$/i.test(event.key) ? event.key : event.code.replace(/^Key/, "")).toLowerCase();

  const move = (step) => {
    const rows = [...document.querySelectorAll(".rows a")];
    const at = rows.indexOf(document.activeElement);
    rows[at < 0 ? 0 : at + step]?.focus();
  };

  const use = (letter) => {
    const target = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === letter);
    if (target?.matches("a")) {
      target.click();
    } else if (target?.matches("summary")) {
      target.parentElement.open = true;
      target.parentElement.querySelector("textarea").focus();
    } else if (target) {
      target.focus();
      armed = target.matches("button") && target;
    } else if (letter === "e") {
      const field = document.querySelector("#approve :is(textarea, select, input)");
      field?.focus();
    } else if (letter === "j" || letter === "k") {
      move(letter === "j" ? 1 : -1);
    } else {
      return false;
    }
    return true;
  };

  document.addEventListener("keydown", (event) => {
    // Enter also ends the composition of a Hangul syllable, which Safari reports only by this code.
    if (event.isComposing || event.keyCode === 229) {
      return;
    }
    const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (armed === event.target && event.key !== "Enter" && letterOf(event) !== "a" && (event.key.length === 1 || event.key === "Escape")) {
      // Whoever goes on typing did not mean the shortcut, and their space must not press the button.
      event.preventDefault();
      armed.blur();
      armed = null;
    } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      const button = event.target.closest(".action")?.querySelector("button[name=action]");
      if (button) {
        event.preventDefault();
        button.click();
      }
    } else if (event.key === "Escape" && typing) {
      event.target.blur();
    } else if (!typing && !modified && !(event.repeat && document.querySelector("main.pause")) && use(letterOf(event))) {
      event.preventDefault();
    }
  });
}
