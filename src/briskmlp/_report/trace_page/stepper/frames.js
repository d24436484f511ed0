// The frames that an update is shown in, and the words for each.
// Per unit, a frame is one unit's part. In matrix notation it is one formula of a whole layer.
// A frame is {phase, kind, layer?, unit?}; in matrix notation, also `isBias` and the rule's `line`.

const ruleOf = (run) => content.formulas.rules[run.settings.solver];

function framesOf(run, asMatrix) {
  const { widths, last } = run.network;
  const forwards = range(last);
  const backwards = forwards.toReversed();
  const isHidden = (layer) => layer < last - 1;
  const each = (phase, layers, partsOf) =>
    layers.flatMap((layer) =>
      partsOf(layer)
        .filter(Boolean)
        .map((part) => ({ phase, layer, ...part })),
    );
  const units =
    (...kinds) =>
    (layer) =>
      range(widths[layer + 1]).flatMap((unit) => kinds.map((kind) => ({ kind, unit })));
  const parts = asMatrix
    ? {
        forward: (layer) => [{ kind: "sum" }, isHidden(layer) && { kind: "activation" }],
        backward: (layer) => [
          isHidden(layer) && { kind: "slope" },
          { kind: "error" },
          { kind: "gradient", isBias: false },
          { kind: "gradient", isBias: true },
        ],
        update: () =>
          [false, true].flatMap((isBias) =>
            ruleOf(run).map((_, line) => ({ kind: "update", isBias, line })),
          ),
      }
    : {
        forward: units("unit"),
        backward: run.batchSize > 1 ? units("error", "gradient") : units("error and gradient"),
        update: units("update"),
      };
  return [
    { phase: "forward", kind: "input" },
    ...each("forward", forwards, parts.forward),
    { phase: "forward", kind: "output" },
    { phase: "loss", kind: "loss" },
    ...each("backward", backwards, parts.backward),
    ...each("update", backwards, parts.update),
  ];
}

// A unit in words. Without `unit`, its whole column.
function unitName({ network, problem }, column, unit) {
  const { last, widths } = network;
  if (column === 0) return problem.features[unit];
  if (column < last) {
    if (unit === undefined) return last > 2 ? `hidden layer ${column}` : "the hidden layer";
    return `hidden unit ${unit + 1}${last > 2 ? ` of layer ${column}` : ""}`;
  }
  if (widths[last] === 1) return "the output";
  return unit === undefined ? "the outputs" : `output ${unit + 1} (${problem.classes[unit]})`;
}

const MOST_LISTED_ROWS = 32;
const OUTPUT_WORDS = {
  logistic: "The logistic function squeezes z into a number between 0 and 1.",
  softmax: "Softmax turns the scores z into probabilities that add up to 1.",
  identity: "For regression, the prediction is z itself.",
};
const UPDATE_WORDS = {
  sgd: "Gradient descent moves each weight against its gradient, by the rate η times it.",
  momentum: "Each weight moves by its velocity u, which keeps a share μ of its last move.",
  nesterov: "As with momentum, but each weight looks one move ahead along its velocity u.",
  adam: "Adam keeps running means of each gradient (m) and of its square (s).",
  lbfgs: "L-BFGS bends −∇ into a direction d by the curvature seen so far. A line search finds η.",
};

// Why no error passes back through a ReLU whose sum is not above 0.
function reluWords({ step, example, asMatrix }, { phase, kind, layer, unit }) {
  const { activation, last } = step.run.network;
  if (activation !== "relu" || phase !== "backward" || layer === last - 1) return "";
  const sums = step.example(example).a[layer + 1];
  if (asMatrix ? kind !== "slope" : sums[unit] > 0 || kind === "gradient") return "";
  return (
    "Where a ≤ 0 a ReLU is flat, so no error passes, and that row does not move its weights. " +
    "If this holds for every row, the unit is dead."
  );
}

// A frame's heading, and a sentence or two on what happens.
function wordsFor(view, frame) {
  const [{ step, example, asMatrix }, { phase, kind, layer, unit, isBias }] = [view, frame];
  const { run, rows } = step;
  const isOutput = layer === run.network.last - 1;
  const name = layer === undefined ? "" : unitName(run, layer + 1, unit);
  const isBatch = rows.length > 1;
  const listed = rows
    .slice(0, MOST_LISTED_ROWS)
    .map((row) => run.rowName(row))
    .join(", ");
  const batch = `The batch: ${listed}${rows.length > MOST_LISTED_ROWS ? ", and the rest in the Example menu" : ""}.`;
  const mean = isBatch ? `, averaged over the batch of n = ${rows.length}` : "";

  const error = isOutput
    ? "The error δ = ∂J/∂z is how fast the loss grows with z."
    : "The error comes back along the outgoing weights, and is scaled by the slope of f.";
  const gradient = isBias
    ? `A bias's gradient is its unit's error${mean}.`
    : `A weight's gradient is its unit's error times the value that it carried${mean}.`;
  const sum = "weighs the values before it and adds its bias";
  const explanation = {
    input: `The network sees only x; the target y is kept for the loss. ${isBatch ? batch : ""}`,
    unit: isOutput
      ? `The output ${sum}.`
      : `The unit ${sum}. The sum passes through the activation f.`,
    sum: `Each unit ${sum}.${isBatch ? " Each example has a column, and b is added to every one." : ""}`,
    activation: "The activation f acts on each entry by itself.",
    output: OUTPUT_WORDS[run.network.output],
    loss: step.overflows
      ? "The loss is too large for a computer to hold, so training stops here."
      : "J is small when the prediction is close to the target. Training lowers its mean.",
    slope: "The slope of f says how far each unit's value moves with its sum.",
    error,
    gradient,
    "error and gradient": `${error} ${gradient}`,
    update: step.overflows
      ? "This update is not made: its loss overflowed."
      : UPDATE_WORDS[run.settings.solver],
  }[kind];

  const subject =
    asMatrix && isBatch ? `${rows.length} rows go in` : `${run.rowName(rows[example])} goes in`;
  const heading = {
    forward: `Forward pass: ${{ input: subject, output: "the prediction" }[kind] ?? name}`,
    loss: "Loss: how wrong was that?",
    backward: `Backward pass: ${name}`,
    update: `Update: the ${isBias ? "biases of" : "weights into"} ${name}`,
  }[phase];
  return [heading, `${explanation} ${reluWords(view, frame)}`.trim()];
}

// What the terms mean that a frame's templates use.
function definitionsOf(templates, { step, asMatrix }) {
  const { definitions } = content.formulas;
  const text = templates.join(" ");
  const used = Object.keys(definitions).filter((term) => text.includes(term));
  const hasColumns = asMatrix && step.run.network.widths.at(-1) > 1;
  return [
    ...used.map((term) => definitions[term]),
    ...(hasColumns && templates.some((each) => /Σ⟨.*\{[gz]\}/.test(each))
      ? ["Σ adds up each column."]
      : []),
    ...(text.includes("{zy}") ? ["z(y) is the score of the row's own class."] : []),
    ...(Object.values(LOG_LOSS_FROM_SCORES).some((each) => templates.includes(each))
      ? ["Here g is too close to 0 or 1 to be written, so the same J is worked out from z."]
      : []),
  ].join(" ");
}
