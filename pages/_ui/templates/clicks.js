// The second half of a double click would start a second run, or send a form twice.
(() => {
  if (window.reconClicks) return;
  window.reconClicks = true;
  addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest?.("[data-testid^=stBaseButton-primary]")) event.stopPropagation();
  }, true);
})();
