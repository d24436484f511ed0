// The quantities that formulas are made of. Each is {symbol, html}: its name, and its numbers.
// A number's `data-path` says which of the step's numbers it is, and `data-value` holds all of it.

const sub = (text) => `<sub>${text}</sub>`;

// As many places of an axis as there is room for: from where the reader has turned to, or else
// around `focus`. `next` is where the following part starts.
function partOf(axis, count, room, starts, focus = 0) {
  const size = Math.min(count, room);
  const start = Math.min(starts[axis] ?? focus - (focus % size), count - size);
  const [before, after] = [start, count - start - size];
  return {
    axis,
    places: range(size).map((i) => start + i),
    before,
    after,
    next: after ? start + size : 0,
    size,
  };
}

// A button that turns to the next part of an axis, or back. Without `words`, it reads ⋯.
function turnButton(part, isBack, words) {
  const start = isBack ? Math.max(0, part.before - part.size) : part.next;
  const label = `Show the ${isBack ? `${part.before} before` : `other ${part.after || part.before}`}`;
  const named = words ? "" : `title="${label}" aria-label="${label}"`;
  return `<button class="turn" data-axis="${part.axis}" data-start="${start}" ${named}>${words ?? ""} ⋯</button>`;
}

// The makers of quantities for one view, which is {step, example, asMatrix, starts, room}.
// `room` is {units, examples, lines, digits}.
function quantities({ step, example, asMatrix, starts, room }) {
  const { run } = step;
  const { network } = run;
  const { widths, last } = network;
  const layerMark = (column) =>
    last > 2 && column > 0 && column < last ? `<sup>(${column})</sup>` : "";

  function number(value, path, attributes = "") {
    const html = `<span class="number" data-path="${path.join(".")}" data-value="${value}" ${attributes}>${format(value, room.digits)}</span>`;
    return { html, isNegative: value < 0 };
  }
  const stored = (path, attributes) =>
    number(
      path.reduce((node, key) => node[key], step),
      path,
      attributes,
    );

  // A value at each unit of a column: kind "h" is x, h or g; "a" is a or z; "e" is e or δ.
  // `index` is what the symbol calls the unit: its number, a letter under a sum, or nothing.
  function symbolOf(kind, column, index) {
    if (kind === "slopes") return `<i>f</i>′(${symbolOf("a", column, index)})`;
    const letters = { h: asMatrix ? "xhŷ" : "xhg", a: "-az", e: "-eδ", y: "--y" }[kind];
    const letter = letters[column === 0 ? 0 : column === last ? 2 : 1];
    return `<i>${letter}</i>${index && widths[column] > 1 ? sub(index) : ""}${layerMark(column)}`;
  }

  // The axes of sums and matrices.
  const units = (column, kind = "h") => ({
    ...partOf(`column ${column}`, widths[column], room.units, starts),
    label: (unit) => symbolOf(kind === "slopes" ? "a" : kind, column, unit + 1),
    noun: column === 0 ? "inputs" : column === last ? "outputs" : `<i>h</i>${layerMark(column)}`,
  });
  const batch = {
    ...partOf("batch", step.rows.length, room.examples, starts, example),
    label: (i) => run.rowName(step.rows[i]),
    noun: "examples",
    chosen: step.rows.length > 1 ? example : null,
  };
  const single = { places: [0], label: () => "" };

  function matrix(symbol, rows, columns, numberAt) {
    const isSingle = ({ places, before, after }) => places.length === 1 && !before && !after;
    if (isSingle(rows) && isSingle(columns))
      return { symbol, ...numberAt(rows.places[0], columns.places[0]) };
    const slots = ({ places, before, after }) => [
      ...(before ? ["before"] : []),
      ...places,
      ...(after ? ["after"] : []),
    ];
    const isGap = (slot) => typeof slot === "string";
    function header(axis, slot, scope, dots) {
      if (isGap(slot)) return `<th class="gap" data-cut="${axis.axis}">${dots}</th>`;
      return `<th scope="${scope}" class="${slot === axis.chosen ? "chosen" : ""}">${axis.label(slot)}</th>`;
    }
    const cell = (i, j) =>
      isGap(i) || isGap(j)
        ? `<td class="gap">${isGap(i) ? "" : "⋯"}</td>`
        : `<td>${numberAt(i, j).html}</td>`;
    const head = slots(columns)
      .map((j) => header(columns, j, "col", "⋯"))
      .join("");
    const body = slots(rows).map(
      (i) =>
        `<tr>${header(rows, i, "row", "⋮")}${slots(columns)
          .map((j) => cell(i, j))
          .join("")}</tr>`,
    );
    const html = `<table class="matrix"><thead><tr><th class="own">${symbol}</th>${head}</tr></thead><tbody>${body.join("")}</tbody></table>`;
    return { symbol, html, isMatrix: true };
  }

  const atUnit = (kind, column, unit, i) =>
    number(step.example(i)[kind][column][unit], [kind, column, i, unit]);

  // Per unit, one example's value. In matrix notation, the batch's, with a column for each example.
  function value(kind, column, unit, index = unit + 1, i = example) {
    if (!asMatrix)
      return { symbol: symbolOf(kind, column, index), ...atUnit(kind, column, unit, i) };
    return matrix(symbolOf(kind, column), units(column, kind), batch, (j, i) =>
      atUnit(kind, column, j, i),
    );
  }

  // The score z of each example's own class.
  function ownScore() {
    const symbol = "<i>z</i>(<i>y</i>)";
    const at = (i) => atUnit("a", last, run.y[step.rows[i]], i);
    return asMatrix ? matrix(symbol, single, batch, (_, i) => at(i)) : { symbol, ...at(example) };
  }

  const transposed = (column) =>
    matrix(`${symbolOf("h", column)}<sup>T</sup>`, batch, units(column), (i, j) =>
      atUnit("h", column, j, i),
    );

  // A weight or bias, or their matrix. `root` says which vector: ["gradient"], ["before", "θ"], …
  // `name` turns W or w into its symbol. In matrix notation, `source` only tells the biases from the weights.
  function parameter(
    root,
    name,
    layer,
    source,
    unit,
    sourceIndex = source + 1,
    unitIndex = unit + 1,
  ) {
    const isBias = source === widths[layer];
    const at = (j, i) => weight(root, layer, isBias ? source : i, j);
    if (asMatrix) {
      const symbol = name(`<i>${isBias ? "b" : "W"}</i>${sub(layer + 1)}`);
      return matrix(symbol, units(layer + 1, "a"), isBias ? single : units(layer), at);
    }
    const comma = Math.max(widths[layer], widths[layer + 1]) > 9 ? "," : "";
    const indices = sub(`${isBias ? 0 : sourceIndex}${comma}${unitIndex}`);
    return {
      symbol: name(`<i>${layer === last - 1 ? "v" : "w"}</i>${indices}${layerMark(layer + 1)}`),
      ...at(unit, source),
    };
  }

  function weight(root, layer, source, unit) {
    const index = network.indexOf(layer, source, unit);
    const isEditable = root.join() === "before,θ";
    return stored(
      [...root, index],
      isEditable ? `data-weight="${index}" title="Click to edit"` : "",
    );
  }

  const transposedWeights = (layer) =>
    matrix(`<i>W</i>${sub(layer + 1)}<sup>T</sup>`, units(layer), units(layer + 1, "a"), (i, j) =>
      weight(["before", "θ"], layer, i, j),
    );

  const scalar = (symbol, ...path) => ({ symbol, ...stored(path) });
  const losses = () => matrix("<i>J</i>", single, batch, (_, i) => stored(["losses", i]));
  const constants = Object.fromEntries(
    Object.keys(step.constants).map((name) => [name, scalar(`<i>${name}</i>`, "constants", name)]),
  );
  return {
    units,
    batch,
    value,
    ownScore,
    transposed,
    parameter,
    transposedWeights,
    scalar,
    losses,
    constants,
  };
}
