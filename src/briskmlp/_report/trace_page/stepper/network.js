// The stepper's picture of the network, with the frame's units and edges lit.
// It keeps its size of text, and shows as many columns and units around the frame's as then fit.

const DIAGRAM = {
  radius: 24,
  pitch: 52,
  widestPitch: 70,
  leastGap: 66,
  labelledGap: 118,
  names: 105,
  nameLines: 3,
  mostRows: 8,
};

// A letter, with its unit's number below and its layer's above.
function drawSymbol(parent, attributes, letter, unit, layer) {
  const text = draw(parent, "text", attributes, letter + subscript(unit));
  if (layer) draw(text, "tspan", { dy: -4, class: "layer" }, `(${layer})`);
}

// A name that only repeats the unit's symbol is left out.
const inputName = ({ problem }, i) =>
  problem.features[i].replace(/^x$/, "x1") === `x${i + 1}` ? "" : problem.features[i];

function outputName({ problem, network }, k) {
  if (!problem.classes.length) return problem.target;
  return network.widths.at(-1) > 1 ? problem.classes[k] : `P(${problem.classes[1]})`;
}

// Where each thing goes: the columns shown, the part of each, and the place and label of a unit.
function layOut({ step, starts }, frame, { width, height }) {
  const { run } = step;
  const { widths, last } = run.network;
  const { radius, pitch, leastGap, names } = DIAGRAM;
  const count = clamp(Math.floor((width - 2 * radius - names) / leastGap) + 1, 2, last + 1);
  const focus = frame.kind === "input" ? 0 : (frame.layer ?? last - 1);
  const first = clamp(focus - Math.floor((count - 2) / 2), 0, last + 1 - count);
  const columns = range(count).map((i) => first + i);

  const [top, foot] = [22, 50]; // for a column's title; for its bias and the count of the rest
  const rows = clamp(Math.floor((height - top - foot) / pitch), 1, DIAGRAM.mostRows);
  const parts = widths.map((units, column) => {
    const isLit = column === frame.layer + 1 && frame.unit !== undefined;
    return partOf(`column ${column}`, units, rows, isLit ? {} : starts, isLit ? frame.unit : 0);
  });
  const tallest = Math.max(...columns.map((column) => parts[column].size));
  const spacing = clamp((height - top - foot) / tallest, pitch, DIAGRAM.widestPitch);

  // Names get what the columns can spare, and the outputs' at most half of it if both need more.
  const nameAt = (column, unit) =>
    column === 0 ? inputName(run, unit) : column === last ? outputName(run, unit) : "";
  const wanted = [columns[0], columns.at(-1)].map((column) =>
    Math.min(
      140,
      Math.max(...parts[column].places.map((unit) => widthOfText(nameAt(column, unit)))),
    ),
  );
  const spare = Math.max(names - 14, width - 2 * (radius + 7) - (count - 1) * 1.5 * leastGap);
  const forOutputs = Math.min(wanted[1], Math.max(spare / 2, spare - wanted[0]));
  const margins = [Math.min(wanted[0], spare - forOutputs), forOutputs];
  const [left, right] = margins.map((margin) => radius + 7 + Math.max(14, margin));
  const gap = Math.min(260, (width - left - right) / (count - 1));
  const spareHeight = Math.max(0, height - top - foot - tallest * spacing);

  function placeOf(column, unit) {
    const { size, before } = parts[column];
    const x = left + (width - left - right - gap * (count - 1)) / 2 + gap * (column - first);
    const start = top + spareHeight / 2 + (spacing * (tallest - size)) / 2;
    const isBias = unit === widths[column];
    return { x, y: start + (isBias ? size * spacing + 34 : (unit - before + 0.5) * spacing) };
  }
  function label(column, unit) {
    const shown = parts[column].places.map((each) => nameAt(column, each));
    return fitted(nameAt(column, unit), shown, margins[column ? 1 : 0], DIAGRAM.nameLines);
  }
  return { columns, parts, placeOf, gap, label, titleY: spareHeight / 2 + 9 };
}

// Whether the frame has come as far as this unit: in the forward pass, or in the backward one.
function isKnown({ phase, kind, layer, unit = Infinity }, column, j) {
  if (phase !== "forward" || kind === "output" || column === 0) return true;
  return kind !== "input" && (column <= layer || (column === layer + 1 && j <= unit));
}
const isPassed = ({ layer, unit = Infinity }, l, j) => l > layer || (l === layer && j <= unit);
const isInFrame = ({ layer, unit }, l, j) => l === layer && (unit ?? j) === j;

function drawEdges(svg, { step }, frame, { columns, parts, placeOf, gap }) {
  const { network } = step.run;
  const largest = largestOf(step.before.θ, 1e-12);
  const [plain, lit, labels] = range(3).map(() => draw(svg, "g"));
  const hasLabels = frame.unit !== undefined && gap >= DIAGRAM.labelledGap;
  for (const layer of columns.slice(0, -1)) {
    for (const unit of parts[layer + 1].places) {
      for (const source of [...parts[layer].places, network.widths[layer]]) {
        const index = network.indexOf(layer, source, unit);
        const isBias = source === network.widths[layer];
        const isUpdated = frame.phase === "update" && isPassed(frame, layer, unit);
        const weight = (isUpdated ? step.after : step.before).θ[index];
        const usesWeights = !["error", "slope", "activation"].includes(frame.kind);
        const leadsIn =
          usesWeights && isInFrame(frame, layer, unit) && (frame.isBias ?? isBias) === isBias;
        const bringsError =
          frame.kind.startsWith("error") && !isBias && isInFrame(frame, layer - 1, source);
        const isLit = leadsIn || bringsError;
        const [from, to] = [placeOf(layer, source), placeOf(layer + 1, unit)];
        const style = isLit
          ? { least: 1.2, opacity: frame.unit === undefined ? 0.6 : 0.9 }
          : { opacity: frame.layer === undefined ? 0.45 : 0.14 };
        drawEdge(isLit ? lit : plain, from, to, index, weight, largest, style);
        if (!isLit || !hasLabels) continue;
        const showsGradient = leadsIn && frame.phase === "backward";
        const text = showsGradient ? `∇ ${format(step.gradient[index], 3)}` : format(weight, 3);
        const along = leadsIn ? 0.47 : 0.53; // towards the end where the edges lie apart
        const [x, y] = ["x", "y"].map((axis) => from[axis] + along * (to[axis] - from[axis]));
        const width = 1.05 * widthOfText(text) + 4;
        draw(labels, "rect", {
          x: x - width / 2,
          y: y - 8,
          width,
          height: 16,
          rx: 5,
          class: "plate",
        });
        draw(labels, "text", { x, y, class: "label", "data-weight": index }, text);
      }
    }
  }
  return labels;
}

function drawUnit(svg, { step, example, asMatrix }, frame, column, unit, { x, y }) {
  const { widths, last } = step.run.network;
  const isOutput = column === last;
  const known = isKnown(frame, column, unit);
  const isBehind = frame.phase === "backward" && isPassed(frame, column - 1, unit);
  const isWaiting = frame.kind === "slope" && column === frame.layer + 1;
  const blamed = column > 0 && (frame.phase === "update" || (isBehind && !isWaiting));
  const litColumn = { input: 0, output: last, loss: last }[frame.kind];
  const states = {
    unit: true,
    known,
    blamed,
    lit: column === litColumn || isInFrame(frame, column - 1, unit),
  };
  const group = draw(svg, "g", {
    class: Object.keys(states)
      .filter((state) => states[state])
      .join(" "),
  });
  draw(group, "circle", { cx: x, cy: y, r: DIAGRAM.radius });

  let [letter, kind] = [column === 0 ? "x" : isOutput ? (asMatrix ? "ŷ" : "g") : "h", "h"];
  const isSum =
    column === frame.layer + 1 && (frame.kind === "sum" || (isOutput && frame.kind === "unit"));
  if (isSum) [letter, kind] = [isOutput ? "z" : "a", "a"];
  if (blamed) [letter, kind] = [isOutput ? "δ" : "e", "e"];
  const layer = last > 2 && column > 0 && !isOutput ? column : "";
  drawSymbol(
    group,
    { x, y: known ? y - 10 : y, class: "name muted" },
    letter,
    widths[column] > 1 ? unit + 1 : "",
    layer,
  );
  if (known) {
    const value = step.example(example)[kind][column][unit];
    const texts = [
      format(value, 3),
      format(value, 2),
      format(value, 1),
      value.toExponential(0).replaceAll("-", "−"),
    ];
    const text = Number.isFinite(value)
      ? (texts.find((each) => each.length <= 6) ?? texts[2])
      : "∞";
    draw(group, "text", { x, y: y + 7, class: "value" }, text);
  }
  draw(group, "title", {}, unitName(step.run, column, unit));
}

function drawColumn(svg, view, frame, layout, column) {
  const { widths, last, activation, output } = view.step.run.network;
  const { places, before, after } = layout.parts[column];
  const bias = layout.placeOf(column, widths[column]);
  const { x } = bias;
  const title = column === 0 ? "input" : column === last ? output : activation.replace("_relu", "");
  const goesBack = column === layout.columns[0] && column > 0;
  const goesOn = column === layout.columns.at(-1) && column < last;
  draw(
    svg,
    "text",
    { x, y: layout.titleY, class: "muted" },
    `${goesBack ? "‹ " : ""}${title}${goesOn ? " ›" : ""}`,
  );
  for (const unit of places) {
    const { y } = layout.placeOf(column, unit);
    drawUnit(svg, view, frame, column, unit, { x, y });
    const [side, anchor] = column ? [1, "start"] : [-1, "end"];
    layout.label(column, unit).forEach((line, i, { length }) => {
      const place = { x: x + side * (DIAGRAM.radius + 5), y: y + 15 * (i - (length - 1) / 2) };
      if (line) draw(svg, "text", { ...place, class: anchor }, line);
    });
  }
  if (before + after)
    draw(svg, "text", { x, y: bias.y - 26, class: "muted halo" }, `${whole(before + after)} more`);
  if (column === last) return;
  const group = draw(svg, "g", { class: "unit bias" });
  draw(group, "rect", { x: x - 13, y: bias.y - 13, width: 26, height: 26, rx: 3 });
  draw(group, "text", bias, "1");
  draw(svg, "text", { x: x - 16, y: bias.y, class: "muted end halo" }, "bias");
}

function drawNetwork(svg, view, frame) {
  // A small network is drawn larger.
  const { widths, last } = view.step.run.network;
  const { width, height } = clearSvg(svg);
  const wanted = { width: 150 + 130 * last, height: 80 + 58 * Math.max(...widths) };
  const magnification = clamp(Math.min(width / wanted.width, height / wanted.height), 1, 1.5);
  const layout = layOut(view, frame, clearSvg(svg, magnification));
  const labels = drawEdges(svg, view, frame, layout);
  for (const column of layout.columns) drawColumn(svg, view, frame, layout, column);
  svg.append(labels);
}
