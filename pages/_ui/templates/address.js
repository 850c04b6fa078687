// Links that start with "?" and boxes with data-tick change the address, and Streamlit then reruns the page as it does
// for Back. Ticks are drawn from the address, not by the server, so a slow answer cannot undo one.
(() => {
  if (window.reconAddress) return;
  window.reconAddress = true;
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const query = () => new URLSearchParams(location.search);
  const ticked = () => (query().get("ticked") || "").split(",").filter(Boolean);
  const boxesOf = (box) => all("[data-tick]", box.closest("table"));
  const scrolled = new Map();
  let focused = null, lastBox = null, shown = null;

  function go(parameters, how) {
    history[how](null, "", `${location.pathname}?${parameters}`);
    dispatchEvent(new PopStateEvent("popstate"));
  }

  function withTicks(parameters, ticks) {
    ticks.length ? parameters.set("ticked", ticks.join(",")) : parameters.delete("ticked");
    return parameters;
  }

  function tick(box, range) {
    const boxes = boxesOf(box), ends = [boxes.indexOf(lastBox), boxes.indexOf(box)].sort((a, b) => a - b);
    const meant = !box.dataset.tick ? boxes : range && ends[0] >= 0 ? boxes.slice(ends[0], ends[1] + 1) : [box];
    const ticks = new Set(ticked());
    for (const each of meant) box.checked ? ticks.add(each.dataset.tick) : ticks.delete(each.dataset.tick);
    lastBox = box;
    go(withTicks(query(), [...ticks]), "replaceState");
  }

  document.addEventListener("click", (event) => {
    const target = event.target;
    if (target.matches("[data-tick], [data-tick-all]")) return tick(target, event.shiftKey);
    if (event.ctrlKey || event.metaKey || event.shiftKey || target.closest("label")) return;
    const row = getSelection().isCollapsed ? target.closest("tr") : null;
    const link = target.closest(".stHtml a[href^='?']") || row?.querySelector("a.rc-open");
    if (!link) return;
    event.preventDefault();
    focused = link.dataset.focus;
    const parameters = new URLSearchParams(link.search);
    go(link.closest(".rc-differences") ? withTicks(parameters, ticked()) : parameters, "pushState");
  });
  // Streamlit keeps the parameters when the navigation names the page that is open, so nothing would happen.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-testid=stTopNavLink], a[data-testid=stSidebarNavLink]");
    if (link?.pathname !== location.pathname || !location.search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    go(new URLSearchParams(), "pushState");
  }, true);
  // What can be done with ticked rows stands above the list, which may be a hundred stops back.
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("[data-tick], [data-tick-all]")) return;
    event.preventDefault();
    all(".st-key-ticked :is(a, button)").find((each) => each.checkVisibility())?.focus();
  });
  document.addEventListener("focusin", ({ target }) => {
    if (!target.closest("[role=dialog], [role=option], .st-key-ticked")) focused = target.dataset.focus;
  });
  document.addEventListener("scroll", ({ target }) => {
    if (target.dataset?.scroll) scrolled.set(target.dataset.scroll, [target.scrollLeft, target.scrollTop]);
  }, true);

  // The server replaces a list whole, which loses its ticks, its scrolling and the focus.
  function restore() {
    const ticks = ticked();
    for (const box of all("[data-tick]")) box.checked = ticks.includes(box.dataset.tick);
    for (const box of all("[data-tick-all]")) {
      box.checked = boxesOf(box).every((each) => each.checked);
      box.indeterminate = !box.checked && boxesOf(box).some((each) => each.checked);
    }
    for (const list of all("[data-scroll]:not([data-placed])")) {
      list.dataset.placed = true;
      const chosen = list.querySelector("[aria-current]");
      list.scrollTo(...(scrolled.get(list.dataset.scroll) || [0, chosen ? chosen.offsetTop - list.clientHeight / 2 : 0]));
    }
    if (focused && document.activeElement === document.body && !document.querySelector("[role=dialog]")) {
      all("[data-focus]").find((each) => each.dataset.focus === focused)?.focus({ preventScroll: true });
    }
    reveal();
  }

  // An address that names a tab or a finding brings it into sight, once the page is drawn.
  function reveal() {
    const parameters = query(), [run, tab, finding] = ["run", "tab", "finding"].map((name) => parameters.get(name));
    const tabs = document.querySelector("[role=tablist]"), view = [run, tab, finding].join();
    if (view === shown || !tabs || !document.querySelector("[data-test-script-state=notRunning]")) return;
    const detail = finding && !tab && all("[data-finding]").find((each) => each.dataset.finding === finding);
    if (finding && !tab && !detail) return;
    const arrived = !shown?.startsWith(`${run},`), top = (detail || tabs).getBoundingClientRect().top;
    shown = view;
    if ((tab || finding) && (top > innerHeight * (arrived ? 0.4 : 0.8) || 0 > top)) {
      (detail && 640 >= innerWidth ? detail : tabs).scrollIntoView();
    }
  }

  addEventListener("popstate", restore);
  const changes = { childList: true, subtree: true, attributeFilter: ["data-test-script-state"] };
  new MutationObserver(restore).observe(document.body, changes);
  restore();
})();
