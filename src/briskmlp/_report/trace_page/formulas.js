// Each formula twice from one template: in symbols, and with the recorded numbers in their places.
// `_explain/notation.py` describes the templates. A quantity is {symbol, html, negative}.

const isDeep = lastLayer > 1;
const sub = (text) => (text === "" ? "" : `<sub>${text}</sub>`);
const layerMark = (layer) => (isDeep ? `<sup>(${layer + 1})</sup>` : "");

// `path` leads from the step's record to the number, and stays on the page to identify it.
function numberAt(step, path, extra = "") {
  const value = path.reduce((node, key) => node[key], step);
  const html = `<span class="number ${extra}" data-path="${path.join(".")}">${format(value)}</span>`;
  return { html, negative: value < 0 };
}

function matrixAt(step, pathOf, rows, columns, lit) {
  if (rows.count * columns.count === 1 && !rows.cut && !columns.cut) {
    return numberAt(step, pathOf(0, 0));
  }
  const dots = (mark) => `<span class="dots">${mark}</span>`;
  const width = columns.count + columns.cut;
  const cells = range(rows.count).flatMap((i) => [
    ...range(columns.count).map((j) => numberAt(step, pathOf(i, j), i === lit ? "lit" : "").html),
    columns.cut ? dots("⋯") : "",
  ]);
  if (rows.cut) cells.push(dots("⋮").repeat(width));
  const style = `grid-template-columns:repeat(${width},auto)`;
  return { html: `<span class="matrix" style="${style}">${cells.join("")}</span>`, isMatrix: true };
}

// The quantities of one example of one step, in one notation.
function quantities(step, example, asMatrix) {
  const ONE = { count: 1, cut: false };
  const units = (column) => ({ count: shown[column], cut: isCut(column) });
  const batch = { count: step.rows.length, cut: step.rows.length < step.size };
  const letters = { h: ["x", "h", "g"], a: [, "a", "z"], e: [, "e", "δ"], y: [, , "y"] };

  // A value at each unit of a column: kind "h" is x, h or g; "a" is a or z; "e" is e or δ.
  function symbolOf(kind, column, index) {
    if (kind === "slopes") return `<i>f</i>′(${symbolOf("a", column, index)})`;
    const place = column === 0 ? 0 : column > lastLayer ? 2 : 1;
    const letter = asMatrix && letters[kind][place] === "g" ? "ŷ" : letters[kind][place];
    const mark = place === 1 ? layerMark(column - 1) : "";
    return `<i>${letter}</i>${asMatrix || widths[column] === 1 ? "" : sub(index)}${mark}`;
  }
  const pathOf = (kind, column, row, unit) =>
    kind === "y" ? ["y", row, unit] : [kind, kind === "h" ? column : column - 1, row, unit];

  // `index` is what the symbol calls the unit: its number, or a letter under a sum.
  function value(kind, column, unit, index = unit + 1, row = example) {
    const numbers = asMatrix
      ? matrixAt(step, (i) => pathOf(kind, column, row, i), units(column), ONE, unit)
      : numberAt(step, pathOf(kind, column, row, unit));
    return { symbol: symbolOf(kind, column, index), ...numbers };
  }

  // The whole batch's values: a column for each example, or if `transposed` a row.
  function ofBatch(kind, column, transposed, unit) {
    const numbers = transposed
      ? matrixAt(step, (row, i) => pathOf(kind, column, row, i), batch, units(column))
      : matrixAt(step, (i, row) => pathOf(kind, column, row, i), units(column), batch, unit);
    return { symbol: symbolOf(kind, column) + (transposed ? "<sup>T</sup>" : ""), ...numbers };
  }

  // `source` is a unit of the column before, or "bias". `root` says which copy: ["gradient"], …
  function parameter(root, layer, unit, source, sourceIndex = source + 1, unitIndex = unit + 1) {
    const isBias = source === "bias";
    const path = (j, i) => (isBias ? [...root, "b", layer, j] : [...root, "W", layer, j, i]);
    if (asMatrix) {
      const numbers = matrixAt(step, path, units(layer + 1), isBias ? ONE : units(layer), unit);
      return { symbol: `<i>${isBias ? "b" : "W"}</i>${sub(layer + 1)}`, ...numbers };
    }
    const letter = layer === lastLayer ? "v" : "w";
    const mark = layer === lastLayer ? "" : layerMark(layer);
    const symbol = `<i>${letter}</i>${sub(`${isBias ? 0 : sourceIndex}${unitIndex}`)}${mark}`;
    return { symbol, ...numberAt(step, path(unit, source)) };
  }

  function transposedWeights(layer, unit) {
    const path = (i, j) => ["before", "θ", "W", layer, j, i];
    const numbers = matrixAt(step, path, units(layer), units(layer + 1), unit);
    return { symbol: `<i>W</i>${sub(layer + 1)}<sup>T</sup>`, ...numbers };
  }

  const scalar = (symbol, ...path) => ({ symbol, ...numberAt(step, path) });
  const constants = Object.fromEntries(
    Object.keys(step.constants).map((name) => [name, scalar(`<i>${name}</i>`, "constants", name)]),
  );
  return { value, ofBatch, parameter, transposedWeights, scalar, constants };
}

// `names` maps each {name} to a quantity. `sum` is {count, cut, index, names(k, index)}: the terms
// of Σ⟨…⟩ one by one. Without it, Σ adds up the entries of a vector.
function fill(template, names, inNumbers, sum, isWide) {
  const substitute = (text, known) =>
    text
      .replaceAll("⊙", isWide ? " ⊙ " : "*")
      .replace(/\{(.+?)\}/g, (whole, name, at, all) => {
        const quantity = known[name];
        if (!inNumbers) return quantity.symbol;
        const follows = /[^(\[,>\s]\s*$/.test(all.slice(0, at).replace(/<$/, ">"));
        const isRaised = /^[²^]/.test(all.slice(at + whole.length));
        return quantity.negative && (follows || isRaised) ? `(${quantity.html})` : quantity.html;
      })
      .replaceAll("*", inNumbers ? "&nbsp;×&nbsp;" : "&thinsp;");
  const safe = template.replaceAll(" < ", " &lt; ").replace(/\^(\{.+?\})/g, "<sup>$1</sup>");
  const parts = safe.match(/^(.*)Σ⟨(.*)⟩(.*)$/);
  if (!parts) return substitute(safe, names);
  const [, start, term, end] = parts;
  let middle;
  if (!sum) {
    middle = isWide ? `Σ[${substitute(term, names)}]` : substitute(term, names);
  } else if (sum.count === 1 || inNumbers) {
    const terms = range(sum.count).map((k) =>
      substitute(k ? `+ ${term}` : term, { ...names, ...sum.names(k, k + 1) }),
    );
    const whole = (text) => (term.length < 16 ? `<span class="term">${text}</span>` : text);
    middle = [...terms.map(whole), ...(sum.cut ? ["+ ⋯"] : [])].join(" ");
  } else {
    const text = substitute(term, { ...names, ...sum.names(0, sum.index) });
    middle = `Σ${sub(sum.index)} ${/ [+−] /.test(term.replace(/\(.*?\)/g, "")) ? `[${text}]` : text}`;
  }
  return substitute(start, names) + middle + substitute(end, names);
}

function formula(result, template, names, { sum, sign = "=" } = {}) {
  const isWide = Object.values(names).some((quantity) => quantity.isMatrix);
  const [symbols, numbers] = [false, true].map((n) => fill(template, names, n, sum, isWide));
  const working = /^(Σ⟨)?\{[^}]*\}⟩?$/.test(template) && !(sum?.count > 1) ? "" : numbers;
  return formulaRow(`${result.symbol} ${sign} ${symbols}`, working, result);
}

function formulaRow(symbols, working, result) {
  return `<div class="formula"><div class="symbols">${symbols}</div><div class="numbers">
    ${working && `= <span class="working">${working}</span>`}
    <span class="term">= <span class="result">${result.html}</span></span></div></div>`;
}

// The formulas of one frame: {phase, kind, layer, unit}.
function formulasFor(step, example, asMatrix, { kind, layer, unit }) {
  const q = quantities(step, example, asMatrix);
  const out = lastLayer + 1;
  const WEIGHTS = ["before", "θ"];
  const over = (column, index, names) =>
    asMatrix ? undefined : { count: shown[column], cut: isCut(column), index, names };
  const atOutput = (k, index) => ({
    ...q.constants,
    z: q.value("a", out, k, index),
    g: q.value("h", out, k, index),
    y: q.value("y", out, k, index),
  });
  const overOutputs = over(out, "<i>k</i>", atOutput);
  const eachOutput = asMatrix ? [undefined] : range(shown[out]);
  const sources = () => (asMatrix ? [0, "bias"] : [...range(shown[layer]), "bias"]);
  const atUnit = () => ({ a: q.value("a", layer + 1, unit), h: q.value("h", layer + 1, unit) });
  const given = (quantity) => formulaRow(quantity.symbol, "", quantity);

  function input() {
    const inputs = (asMatrix ? [undefined] : range(shown[0])).map((i) => q.value("h", 0, i));
    return [...inputs, ...eachOutput.map((k) => q.value("y", out, k))].map(given);
  }

  function forward() {
    const term = (i, index) => ({
      w: q.parameter(WEIGHTS, layer, unit, i, index),
      x: q.value("h", layer, i, index),
    });
    const names = { b: q.parameter(WEIGHTS, layer, unit, "bias"), ...(asMatrix ? term() : {}) };
    const template = asMatrix ? "{w}*{x} + {b}" : "Σ⟨{w}*{x}⟩ + {b}";
    const { a, h } = atUnit();
    const rows = [formula(a, template, names, { sum: over(layer, "<i>i</i>", term) })];
    return layer === lastLayer ? rows : [...rows, formula(h, content.formulas.activation[0], { a })];
  }

  const output = () =>
    eachOutput.map((k) => {
      const names = atOutput(k);
      return formula(names.g, content.formulas.output, names, { sum: overOutputs });
    });

  function loss() {
    const own = (row) => q.scalar("<i>J</i>", "losses", row);
    const names = asMatrix ? atOutput() : q.constants;
    const rows = [formula(own(example), content.formulas.loss[0], names, { sum: overOutputs })];
    if (step.size === 1) return rows;
    const sum = overBatch((row) => ({ J: own(row) }));
    const total = q.scalar("sum", "sum");
    return [
      ...rows,
      formula(total, "Σ⟨{J}⟩", {}, { sum }),
      formula(q.scalar("mean", "mean"), "{total} / {n}", { total, n: size() }),
    ];
  }

  const size = () => q.scalar("<i>n</i>", "size");
  const overBatch = (names) => ({
    count: step.rows.length,
    cut: step.rows.length < step.size,
    index: "batch",
    names,
  });

  function error() {
    const e = q.value("e", layer + 1, unit);
    if (layer === lastLayer) {
      return [formula(e, content.formulas.loss[1], atOutput(unit), { sum: overOutputs })];
    }
    const slope = q.value("slopes", layer + 1, unit);
    const term = (k, index) => ({
      w: q.parameter(WEIGHTS, layer + 1, k, unit, unit + 1, index),
      d: q.value("e", layer + 2, k, index),
    });
    const whole = () => ({ w: q.transposedWeights(layer + 1, unit), d: q.value("e", layer + 2) });
    const template = asMatrix ? "({w}*{d})⊙{slope}" : "(Σ⟨{w}*{d}⟩)*{slope}";
    const names = { slope, ...(asMatrix ? whole() : {}) };
    return [
      formula(slope, content.formulas.activation[1], atUnit()),
      formula(e, template, names, { sum: over(layer + 2, "<i>k</i>", term) }),
    ];
  }

  function gradientOf(source) {
    const quantity = q.parameter(["gradient"], layer, unit, source);
    return { ...quantity, symbol: `∇${quantity.symbol}` };
  }

  function gradient(source) {
    const isBias = source === "bias";
    const term = (row) => ({
      e: q.value("e", layer + 1, unit, unit + 1, row),
      ...(isBias ? {} : { x: q.value("h", layer, source, source + 1, row) }),
    });
    const product = isBias ? "{e}" : "{e}*{x}";
    if (asMatrix && !isBias) {
      const e = q.ofBatch("e", layer + 1, false, unit);
      const names = { e, x: q.ofBatch("h", layer, true), n: size() };
      return formula(gradientOf(source), step.size > 1 ? `${product} / {n}` : product, names);
    }
    if (step.size === 1) return formula(gradientOf(source), product, term(0));
    return formula(gradientOf(source), `(Σ⟨${product}⟩) / {n}`, { n: size() }, { sum: overBatch(term) });
  }

  function update(source) {
    const state = (when, name) => {
      const quantity = q.parameter([when, name], layer, unit, source);
      return name === "θ" ? quantity : { ...quantity, symbol: `<i>${name}</i>` };
    };
    const names = { ...q.constants, "∇": gradientOf(source) };
    for (const name of Object.keys(step.before)) names[name] = state("before", name);
    return content.formulas.update.map(([name, template]) => {
      const row = formula(state("after", name), template, names, { sign: "←" });
      names[name] = state("after", name);
      return row;
    });
  }

  const builders = {
    input,
    forward,
    output,
    loss,
    backward: () => [...error(), ...sources().map(gradient)],
    update: () => sources().flatMap(update),
  };
  return builders[kind]().join("");
}
