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

// For each frame of an update: what is cut off or out of sight, and the smallest digits.
window.survey = () => {
  const faults = [],
    rows = new Set();
  let least = Infinity;
  const within = (a, b) =>
    a.left >= b.left - 1 &&
    a.right <= b.right + 1 &&
    a.top >= b.top - 1 &&
    a.bottom <= b.bottom + 1;
  const box = (node) => node.getBoundingClientRect();
  document.querySelector("[data-phase=forward]").click();
  while (true) {
    const screen = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
    for (const id of ["next", "working", "network"])
      if (!within(box(byId(id)), screen)) faults.push(id);
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
    for (const [id, parts] of [
      ["working", ".symbols, .number"],
      ["network", "text"],
    ]) {
      const card = box(byId(id)),
        scale = byId(id).getScreenCTM?.().a ?? 1;
      for (const node of byId(id).querySelectorAll(parts)) {
        if (!node.textContent) continue;
        if (!within(box(node), card))
          faults.push(`${byId("heading").textContent}: ${node.textContent}`);
        if (!node.closest("sup"))
          least = Math.min(least, scale * parseFloat(getComputedStyle(node).fontSize));
      }
    }
    const named = [...byId("formulas").querySelectorAll("th")].filter((th) =>
      /^row /.test(th.textContent),
    );
    if (named.length) rows.add(new Set(named.map((th) => th.textContent)).size);
    if (byId("position").value === 1) return { faults, least, rows: [...rows] };
    byId("next").click();
  }
};
