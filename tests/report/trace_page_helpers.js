// Helpers that test_trace_page.py runs in the page.

// Clicks through one update. For each formula, its working and its result as text in which every
// number or matrix is N(<paths>); and each number as the reader sees it.
window.walk = (notation) => {
  const pathsOf = (node) =>
    node.matches(".number")
      ? [[node.dataset.path]]
      : [...node.tBodies[0].rows].map((row) =>
          [...row.querySelectorAll(".number")].map((n) => n.dataset.path),
        );
  const read = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.matches(".number, .matrix")) return `N(${JSON.stringify(pathsOf(node))})`;
    return ({ SUP: "**", SUB: "_" }[node.tagName] ?? "") + [...node.childNodes].map(read).join("");
  };
  document.body.hidden = true; // laying out every frame would take the longest
  document.querySelector(`[data-notation=${notation}]`).click();
  document.querySelector("[data-phase=forward]").click();
  const formulas = [],
    numbers = {};
  while (true) {
    for (const working of document.querySelectorAll(".working"))
      formulas.push([read(working), read(working.parentElement.querySelector(".result"))]);
    for (const number of document.querySelectorAll(".number"))
      numbers[number.dataset.path] = number.textContent;
    if (byId("position").value === 1) break;
    byId("next").click();
  }
  document.body.hidden = false;
  return JSON.stringify({ formulas, numbers });
};

// Over the frames of an update: what is cut off or out of sight, the smallest digits, and how many
// rows the matrices name. Frames that are like a larger one are skipped.
window.survey = (notation) => {
  const [faults, rows] = [[], new Set()];
  let least = Infinity;
  const box = (node) => node.getBoundingClientRect();
  const within = (a, b) =>
    Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom) <= 1;
  const screen = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  document.querySelector(`[data-notation=${notation}]`).click();
  stepper.frames.forEach(({ unit, layer, isBias, line = 2 }, position) => {
    if (unit || layer === 1 || isBias || line < 2) return;
    stepper.change({ position });
    faults.push(...["next", "working", "network"].filter((id) => !within(box(byId(id)), screen)));
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
    for (const [id, parts] of Object.entries({ working: ".symbols, .number", network: "text" })) {
      const [card, scale] = [box(byId(id)), byId(id).getScreenCTM?.().a ?? 1];
      for (const node of byId(id).querySelectorAll(parts)) {
        if (!node.textContent) continue;
        if (!within(box(node), card)) faults.push(`${position}: ${node.textContent}`);
        if (node.closest("sup")) continue;
        least = Math.min(least, scale * parseFloat(getComputedStyle(node).fontSize));
      }
    }
    const headers = [...byId("formulas").querySelectorAll("th")].map((th) => th.textContent);
    const named = new Set(headers.filter((text) => text.startsWith("row ")));
    if (named.size) rows.add(named.size);
  });
  return { faults, least, rows: [...rows] };
};
