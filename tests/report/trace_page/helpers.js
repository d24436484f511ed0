// Helpers that the tests run in the page.

// Clicks through one update. For each formula, its working and its result as text in which every
// number or matrix is N(<paths>), and again with N(<printed numbers>); and each number by its path.
window.walk = (notation) => {
  const numbersOf = (node) =>
    node.matches(".number")
      ? [[node]]
      : [...node.tBodies[0].rows].map((row) => [...row.querySelectorAll(".number")]);
  const reader = (textOf) =>
    function read(node) {
      if (node.nodeType === Node.TEXT_NODE) return node.data;
      if (node.matches(".number, .matrix"))
        return `N(${JSON.stringify(numbersOf(node).map((row) => row.map(textOf)))})`;
      const parts = [...node.childNodes].map(read);
      return ({ SUP: "**", SUB: "_" }[node.tagName] ?? "") + parts.join("");
    };
  document.body.hidden = true; // laying out every frame would take the longest
  document.querySelector(`[data-notation=${notation}]`).click();
  document.querySelector("[data-phase=forward]").click();
  const [formulas, printed, numbers] = [[], [], {}];
  while (true) {
    for (const working of document.querySelectorAll(".working")) {
      const sides = [working, working.parentElement.querySelector(".result")];
      formulas.push(sides.map(reader((number) => number.dataset.path)));
      printed.push(sides.map(reader((number) => number.textContent)));
    }
    for (const number of document.querySelectorAll(".number"))
      numbers[number.dataset.path] = number.textContent;
    if (byId("position").value === 1) break;
    byId("next").click();
  }
  document.body.hidden = false;
  return JSON.stringify({ formulas, printed, numbers });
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

// The [red, green, blue, alpha] of each pixel of a plot. A copy is read, or Chromium would warn.
window.pixelsOf = (id) => {
  const canvas = byId(id).querySelector("canvas");
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  return range(data.length / 4).map((i) => data.subarray(4 * i, 4 * i + 4));
};

window.opaqueColoursIn = (id) => [
  ...new Set(
    pixelsOf(id)
      .filter((pixel) => pixel[3] === 255)
      .map(([r, g, b]) => `rgb(${r}, ${g}, ${b})`),
  ),
];
