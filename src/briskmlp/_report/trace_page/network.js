// The network's picture, with the frame's unit and its edges lit.

const ROW = 63;
const RADIUS = 28;
const LETTER = 8.4;

const outputNames = range(shown.at(-1)).map((k) => {
  if (!content.classes.length) return content.target;
  if (widths.at(-1) > 1) return content.classes[k];
  const positive = content.classes.at(-1);
  return /^\d+$/.test(positive) ? `P(y=${positive})` : `P(${positive})`;
});
// A name that only repeats the unit's own symbol is left out.
const inputNames = content.features.map((name) => (/^x\d*$/.test(name) ? "" : name));
const marginFor = (names) =>
  RADIUS + 12 + LETTER * Math.max(3, ...names.flatMap(linesOf).map((line) => line.length));
const placesIn = (column) => shown[column] + (isCut(column) ? 0.7 : 0);
const tallest = Math.max(...range(widths.length).map(placesIn));
// Wide enough for the edges' labels, and wider while that brings the picture nearer to a square.
const spareWidth = ROW * (tallest + 2) - marginFor(inputNames) - marginFor(outputNames);
const columnGap = Math.max(isDeep ? 160 : 185, Math.min(280, spareWidth / (lastLayer + 1)));

// A long name is broken in two, at a separator near its middle if it has one.
function linesOf(name) {
  const letters = [...name];
  if (letters.length <= 10) return [name];
  const cost = (at) => Math.abs(at - letters.length / 2) + (/[ _=:-]/.test(letters[at - 1]) ? 0 : 5);
  const at = range(letters.length).reduce((best, i) => (cost(i) < cost(best) ? i : best), 1);
  return [letters.slice(0, at).join(""), letters.slice(at).join("")];
}

function drawName(svg, name, x, y, side) {
  const lines = linesOf(name);
  lines.forEach((line, i) =>
    draw(svg, "text", { x, y: y + 17 * (i - (lines.length - 1) / 2), class: side }, line),
  );
}

function placeOf(column, unit) {
  const place = unit === "bias" ? placesIn(column) : unit;
  const y = 70 + ROW * (place + (tallest - placesIn(column)) / 2);
  return { x: marginFor(inputNames) + columnGap * column, y };
}

// Whether the frame has come as far as this unit: in the forward pass, or in the backward one.
function isKnown({ phase, kind, layer, unit }, column, j) {
  if (phase !== "forward" || kind === "output" || column === 0) return true;
  return kind !== "input" && (column <= layer || (column === layer + 1 && j <= unit));
}
const isPassed = ({ layer, unit }, l, j) => l > layer || (l === layer && j <= unit);

function drawEdges(svg, step, frame) {
  const largest = Math.max(1e-12, ...Object.values(step.before.θ).flat(3).map(Math.abs));
  const [plain, lit, labels] = range(3).map(() => draw(svg, "g"));
  for (const layer of range(lastLayer + 1)) {
    for (const unit of range(shown[layer + 1])) {
      for (const source of [...range(shown[layer]), "bias"]) {
        const of = ({ W, b }) => (source === "bias" ? b[layer][unit] : W[layer][unit][source]);
        const isUpdated = frame.kind === "update" && isPassed(frame, layer, unit);
        const weight = of(isUpdated ? step.after.θ : step.before.θ);
        const leadsIn = layer === frame.layer && unit === frame.unit;
        const bringsError =
          frame.kind === "backward" && layer === frame.layer + 1 && source === frame.unit;
        const [from, to] = [placeOf(layer, source), placeOf(layer + 1, unit)];
        const isLit = leadsIn || bringsError;
        draw(isLit ? lit : plain, "line", {
          x1: from.x, y1: from.y, x2: to.x, y2: to.y,
          stroke: weight < 0 ? content.colours.negative : content.colours.positive,
          "stroke-width": (isLit ? 1.5 : 0.7) + 4 * Math.min(1, Math.abs(weight) / largest),
          opacity: isLit ? 1 : frame.layer === undefined ? 0.45 : 0.14,
        });
        if (!isLit) continue;
        const showsGradient = leadsIn && frame.kind === "backward";
        const text = showsGradient ? `∇ ${format(of(step.gradient), 3)}` : format(weight, 3);
        const along = leadsIn ? 0.42 : 0.6; // towards the end where the edges lie apart
        const [x, y] = ["x", "y"].map((axis) => from[axis] + along * (to[axis] - from[axis]));
        const width = 9 * text.length + 4;
        draw(labels, "rect", { x: x - width / 2, y: y - 9, width, height: 18, rx: 5, fill: "white" });
        draw(labels, "text", { x, y, "font-weight": "bold" }, text);
      }
    }
  }
  return labels;
}

function drawUnit(svg, step, example, frame, column, unit) {
  const { x, y } = placeOf(column, unit);
  const isOutput = column > lastLayer;
  const known = isKnown(frame, column, unit);
  const blamed =
    column > 0 &&
    (frame.kind === "update" || (frame.kind === "backward" && isPassed(frame, column - 1, unit)));
  const litColumn = { input: 0, output: lastLayer + 1, loss: lastLayer + 1 }[frame.kind];
  const isLit = column === litColumn || (column === frame.layer + 1 && unit === frame.unit);
  const states = { unit: true, known, blamed, lit: isLit };
  const group = draw(svg, "g", { class: Object.keys(states).filter((s) => states[s]).join(" ") });
  draw(group, "circle", { cx: x, cy: y, r: RADIUS });

  let [letter, value] = [column === 0 ? "x" : isOutput ? "g" : "h", step.h[column]];
  if (isOutput && frame.kind === "forward") [letter, value] = ["z", step.a[column - 1]];
  if (blamed) [letter, value] = [isOutput ? "δ" : "e", step.e[column - 1]];
  const name = letter + (widths[column] > 1 ? "₁₂₃₄₅₆₇₈₉"[unit] : "");
  draw(group, "text", { x, y: known ? y - 12 : y, class: "name muted" }, name);
  if (!known) return;
  const text = format(value[example][unit], 3);
  const fit = text.length > 5 ? { textLength: 46, lengthAdjust: "spacingAndGlyphs" } : {};
  draw(group, "text", { x, y: y + 7, style: "font-size:13px", ...fit }, text);
}

function drawColumn(svg, step, example, frame, column) {
  const { x } = placeOf(column, 0);
  const isOutput = column > lastLayer;
  const [role, formula] =
    column === 0 ? ["input", ""] : isOutput ? ["output", content.output] : ["hidden", content.activation];
  draw(svg, "text", { x, y: 10, class: "muted" }, role);
  draw(svg, "text", { x, y: 27, class: "muted" }, formula);
  for (const unit of range(shown[column])) {
    drawUnit(svg, step, example, frame, column, unit);
    const { y } = placeOf(column, unit);
    if (column === 0) drawName(svg, inputNames[unit], x - RADIUS - 6, y, "end");
    if (isOutput) drawName(svg, outputNames[unit], x + RADIUS + 6, y, "start");
  }
  if (isCut(column)) {
    const y = placeOf(column, shown[column] - 0.1).y;
    draw(svg, "text", { x, y, class: "muted halo" }, `⋮ ${widths[column] - shown[column]} more`);
  }
  if (isOutput) return;
  const { y } = placeOf(column, "bias");
  const bias = draw(svg, "g", { class: "unit bias" });
  draw(bias, "rect", { x: x - 16, y: y - 16, width: 32, height: 32, rx: 3 });
  draw(bias, "text", { x, y }, "1");
  draw(svg, "text", { x: x - 23, y, class: "muted end" }, "bias");
}

function drawNetwork(step, example, frame) {
  const svg = byId("network");
  svg.replaceChildren();
  const width = placeOf(lastLayer + 1, 0).x + marginFor(outputNames);
  const lowest = range(lastLayer + 1).map((column) => placeOf(column, "bias").y);
  const height = Math.max(...lowest, placeOf(lastLayer + 1, placesIn(lastLayer + 1) - 0.7).y) + 22;
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const labels = drawEdges(svg, step, frame);
  for (const column of range(widths.length)) drawColumn(svg, step, example, frame, column);
  svg.append(labels);
}
