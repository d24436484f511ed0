// Each formula twice from one template: in symbols, and with the step's numbers in their places.
// `_tracing/notation.py` describes the templates.

// The log loss without g, by output. Far from z = 0 a computer rounds g to 0 or 1, whose log is lost.
const LOG_LOSS_FROM_SCORES = {
  logistic: "Σ⟨log(1 + exp((1 − 2*{y})⊙{z}))⟩",
  softmax: "log(Σ⟨exp({z} − {zy})⟩)",
};

// A template as HTML. `names` maps each {name} to a quantity.
// `sum` is a part of an axis, with the `index` that the symbols use and the `names(place, index)`
// of each term of Σ⟨…⟩. Without it, Σ adds up each column.
function fill(template, names, inNumbers, sum) {
  const hasMatrix = (text) =>
    [...text.matchAll(/\{(.+?)\}/g)].some(([, name]) => names[name]?.isMatrix);
  const isWide = hasMatrix(template);
  // A line does not break inside a short bracket, or between a value and the signs around it.
  const substitute = (text, known) =>
    text
      .replace(/\([^()]{1,24}\)/g, (bracket) =>
        hasMatrix(bracket) ? bracket : bracket.replaceAll(" ", "\u00a0"),
      )
      .replaceAll("⊙", isWide ? " ⊙ " : "*")
      .replaceAll("*", inNumbers ? " ×\u00a0" : "\u2009")
      .replace(
        /([+−×⊙/]\s)?([\w√(]*\(−?)?\{(.+?)\}([)²]*)/g,
        (match, sign = "", open = "", name, close, at, all) => {
          const { symbol, html, isNegative } = known[name];
          if (!inNumbers) return sign + open + symbol + close;
          const follows = /[^(\[,>\s]\s*$/.test(all.slice(0, at) + sign + open);
          const isRaised = /^(²|<sup>)/.test(close + all.slice(at + match.length));
          const value = isNegative && (follows || isRaised) ? `(${html})` : html;
          return `<span class="term">${sign}${open}${value}${close}</span>`;
        },
      );
  const safe = template.replaceAll(" < ", " &lt; ").replace(/\^(\{.+?\})/g, "<sup>$1</sup>");
  const parts = safe.match(/^(.*)Σ⟨(.*)⟩(.*)$/);
  if (!parts) return substitute(safe, names);
  const [, start, term, end] = parts;
  let middle;
  if (!sum) {
    middle = `Σ[${substitute(term, names)}]`;
  } else if (inNumbers || !hasTerms(sum)) {
    const terms = sum.places.map((place, i) =>
      substitute(i || sum.before ? `+ ${term}` : term, {
        ...names,
        ...sum.names(place, place + 1),
      }),
    );
    middle = [
      sum.before ? turnButton(sum, true) : "",
      ...terms.map((text) =>
        term.length < 16 && !isWide ? `<span class="term">${text}</span>` : text,
      ),
      sum.after ? `+ ${turnButton(sum, false)}` : "",
    ]
      .join(" ")
      .trim();
  } else {
    const text = substitute(term, { ...names, ...sum.names(sum.places[0], sum.index) });
    middle = `Σ${sub(sum.index)} ${/ [+−] /.test(term.replace(/\(.*?\)/g, "")) ? `[${text}]` : text}`;
  }
  return substitute(start, names) + middle + substitute(end, names);
}

const hasTerms = (sum) => sum.places.length > 1 || sum.before > 0 || sum.after > 0;

function formulaRow(symbols, working, result) {
  return `<div class="formula"><div class="symbols">${symbols}</div><div class="numbers">
    ${working && `<span class="equals">=</span> <span class="working">${working}</span>`}
    <span class="term"><span class="equals">=</span> <span class="result">${result.html}</span></span></div></div>`;
}

// The formulas of one frame as {html}, and the {templates} that they were made from.
function formulasFor(view, { kind, layer, unit, isBias, line }) {
  const { step, example, asMatrix, starts, room } = view;
  const { run } = step;
  const { widths, last, activation, output } = run.network;
  const [f, slopeOfF] = content.formulas.activations[activation];
  const [lossOfOne, delta] = content.formulas.losses[`${run.settings.loss} ${output}`];
  const q = quantities(view);
  const bias = widths[layer];
  const weights = (...place) => q.parameter(["before", "θ"], (symbol) => symbol, ...place);
  const atUnit = () => ({ a: q.value("a", layer + 1, unit), h: q.value("h", layer + 1, unit) });
  const atOutput = (k, index) => ({
    ...q.constants,
    z: q.value("a", last, k, index),
    g: q.value("h", last, k, index),
    y: q.value("y", last, k, index),
    ...(output === "softmax" && { zy: q.ownScore() }),
  });

  const templates = [];
  function formula(result, template, names, { sum, sign = "=", isWorked = true } = {}) {
    templates.push(template);
    const symbols = `${result.symbol} ${sign} ${fill(template, names, false, sum)}`;
    if (!isWorked) return `<div class="formula other"><div class="symbols">${symbols}</div></div>`;
    const isCopy =
      /^\{[^}]*\}$/.test(template) || (/^Σ⟨\{[^}]*\}⟩$/.test(template) && !hasTerms(sum));
    return formulaRow(symbols, isCopy ? "" : fill(template, names, true, sum), result);
  }

  // A matrix product needs no terms. A sum over one output is written as its only term.
  const over = (column, index, names) =>
    asMatrix ? undefined : { ...q.units(column), index, names };
  const overOutputs =
    asMatrix && widths[last] === 1
      ? { places: [0], names: atOutput }
      : over(last, "<i>k</i>", atOutput);
  const overBatch = (names) => ({ ...q.batch, index: "batch", names });

  // Like formulas for many places, as far as there is room.
  function forEach(axis, count, noun, rowsOf) {
    const part = partOf(axis, count, room.lines, starts);
    const others = part.before + part.after;
    const more = others
      ? `<p class="more">${turnButton(part, false, counted(others, `more ${noun}`))}</p>`
      : "";
    return [...part.places.flatMap(rowsOf), more];
  }
  const forSources = (rowsOf) =>
    asMatrix ? rowsOf(isBias ? bias : 0) : forEach(`sources ${layer}`, bias + 1, "weight", rowsOf);

  function input() {
    const given = (quantity, name) =>
      formulaRow(`${quantity.symbol} <span class="about">${escaped(name)}</span>`, "", quantity);
    const { target, classes, scalings } = run.problem;
    const noted = (name, place) => (scalings.at(place) ? `${name} (scaled)` : name);
    const meaning = (k) =>
      classes.length ? `1 if ${target} is ${classes[widths[last] > 1 ? k : 1]}` : noted(target, -1);
    if (asMatrix) {
      const names = (column, nameOf) =>
        q.units(column).places.map(nameOf).filter(Boolean).join(", ");
      const inputs = given(
        q.value("h", 0),
        noted(
          names(0, (i) => inputName(run, i)),
          0,
        ),
      );
      return [
        inputs,
        given(q.value("y", last), widths[last] > 1 ? names(last, (k) => classes[k]) : meaning()),
      ];
    }
    return [
      ...forEach("inputs", widths[0], "input", (i) =>
        given(q.value("h", 0, i), noted(inputName(run, i), i)),
      ),
      ...forEach("outputs", widths[last], "target", (k) =>
        given(q.value("y", last, k), meaning(k)),
      ),
    ];
  }

  function sum() {
    const term = (i, index) => ({
      w: weights(layer, i, unit, index),
      x: q.value("h", layer, i, index),
    });
    const names = { b: weights(layer, bias, unit), ...(asMatrix && term(0)) };
    const template = asMatrix ? "{w}*{x} + {b}" : "Σ⟨{w}*{x}⟩ + {b}";
    return formula(atUnit().a, template, names, { sum: over(layer, "<i>i</i>", term) });
  }

  const activated = () => formula(atUnit().h, f, atUnit());

  function prediction() {
    const rowOf = (k) =>
      formula(atOutput(k).g, content.formulas.outputs[output], atOutput(k), { sum: overOutputs });
    return asMatrix ? [rowOf()] : forEach("outputs", widths[last], "output", rowOf);
  }

  function loss() {
    const own = (i) => q.scalar("<i>J</i>", "losses", i);
    const [result, names] = asMatrix ? [q.losses(), atOutput()] : [own(example), q.constants];
    const isSaturated = (i) => step.example(i).h[last].some((g) => g > 1 - 1e-9 || g < 1e-300);
    const needsScores =
      run.settings.loss === "log_loss" && (asMatrix ? q.batch.places : [example]).some(isSaturated);
    const template = needsScores ? LOG_LOSS_FROM_SCORES[output] : lossOfOne;
    const first = formula(result, template, names, { sum: overOutputs });
    if (step.rows.length === 1) return [first];
    const terms = overBatch((i) => ({ J: own(i) }));
    return [
      first,
      formula(q.scalar("mean", "mean"), "(Σ⟨{J}⟩) / {n}", q.constants, { sum: terms }),
    ];
  }

  const slope = () => formula(q.value("slopes", layer + 1, unit), slopeOfF, atUnit());

  function error() {
    const e = q.value("e", layer + 1, unit);
    if (layer === last - 1) return [formula(e, delta, atOutput(unit), { sum: overOutputs })];
    const names = { slope: q.value("slopes", layer + 1, unit) };
    if (asMatrix) {
      return [
        formula(e, "({w}*{d})⊙{slope}", {
          ...names,
          w: q.transposedWeights(layer + 1),
          d: q.value("e", layer + 2),
        }),
      ];
    }
    const term = (k, index) => ({
      w: weights(layer + 1, unit, k, unit + 1, index),
      d: q.value("e", layer + 2, k, index),
    });
    return [
      slope(),
      formula(e, "(Σ⟨{w}*{d}⟩)*{slope}", names, { sum: over(layer + 2, "<i>k</i>", term) }),
    ];
  }

  const gradientOf = (source) =>
    q.parameter(["gradient"], (symbol) => `∇${symbol}`, layer, source, unit);

  function gradient(source) {
    const [result, isBatch] = [gradientOf(source), step.rows.length > 1];
    const product = source === bias ? "{e}" : "{e}*{x}";
    if (asMatrix) {
      const names = { ...q.constants, e: q.value("e", layer + 1), x: q.transposed(layer) };
      const total = source === bias ? `Σ${sub("batch")} {e}` : product;
      return [formula(result, isBatch ? `${total} / {n}` : product, names)];
    }
    const term = (i) => ({
      e: q.value("e", layer + 1, unit, unit + 1, i),
      ...(source < bias && { x: q.value("h", layer, source, source + 1, i) }),
    });
    if (!isBatch) return [formula(result, product, term(0))];
    return [formula(result, `(Σ⟨${product}⟩) / {n}`, q.constants, { sum: overBatch(term) })];
  }

  // In matrix notation the whole rule is written out, and one line of it worked.
  function update(source) {
    const vector = (root, name) =>
      q.parameter(
        root,
        (symbol) => (name === "θ" ? symbol : `<i>${name}</i>`),
        layer,
        source,
        unit,
      );
    const names = { ...q.constants, "∇": gradientOf(source) };
    if (step.direction) names.d = vector(["direction"], "d");
    for (const name of Object.keys(step.before)) names[name] = vector(["before", name], name);
    return ruleOf(run).map(([name, template], i) => {
      const result = vector(["after", name], name);
      const row = formula(result, template, names, {
        sign: "←",
        isWorked: !asMatrix || i === line,
      });
      names[name] = result;
      return row;
    });
  }

  const builders = {
    input,
    unit: () => [sum(), layer < last - 1 ? activated() : ""],
    sum: () => [sum()],
    activation: () => [activated()],
    output: prediction,
    loss,
    slope: () => [slope()],
    error,
    gradient: () => forSources(gradient),
    "error and gradient": () => [...error(), ...forSources(gradient)],
    update: () => forSources(update),
  };
  const html = builders[kind]().join("");
  // One button turns all the matrices that share an axis.
  const turns = [q.batch, ...range(last + 1).map((column) => q.units(column))]
    .filter(({ axis }) => html.includes(`data-cut="${axis}"`))
    .map((part) => turnButton(part, false, `more ${part.noun}`));
  return { html: `${html}<p class="more">${turns.join("")}</p>`, templates };
}
