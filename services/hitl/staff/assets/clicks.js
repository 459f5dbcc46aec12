// The second click of a double click, or a key that is held or doubled, lands on the next page, where it must
// not decide anything.
// This script is not deferred, so that it listens before there is anything to click.
"use strict";

{
  const nearPixels = 30;
  const unreadMilliseconds = 1000;
  const doubledMilliseconds = 500;
  const opener = JSON.parse(sessionStorage.getItem("lastClick"));
  const opened = performance.now();
  sessionStorage.removeItem("lastClick");

  // A notice that comes or goes moves the buttons under the pointer.
  let moved = -Infinity;
  document.addEventListener("refreshed", () => (moved = performance.now()), true);

  let held = false;
  document.addEventListener("keydown", (event) => (held = event.repeat), true);
  document.addEventListener("keyup", () => setTimeout(() => (held = false)), true);

  document.addEventListener("click", (event) => {
    // A click that a key has caused has no place.
    if (event.detail === 0) {
      if (event.target.closest("#decision button") && (held || performance.now() - opened < doubledMilliseconds)) {
        event.preventDefault();
      }
      return;
    }
    const unmoved = opener && Math.hypot(event.screenX - opener.x, event.screenY - opener.y) < nearPixels;
    // Not every browser goes on counting the clicks on a new page.
    const second = event.detail > 1 || (unmoved && performance.now() - opened < unreadMilliseconds);
    const surprised = performance.now() - moved < doubledMilliseconds;
    if ((second || surprised) && event.target.closest("#decision button, #decision summary, #decision .check")) {
      event.preventDefault();
    }
    sessionStorage.setItem("lastClick", JSON.stringify({ x: event.screenX, y: event.screenY }));
  }, true);
}
