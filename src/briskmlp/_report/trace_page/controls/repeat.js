// The command and the Python that repeat a run, and its weights as a file.

const shellWord = (text) =>
  /^[\w.,+=:@%/-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
const plainNumber = (value) => format(value).replaceAll("−", "-");

function commandFor(run) {
  const { problem, settings, points } = run;
  const flags = {
    hidden: settings.hidden.join(",") || "0",
    activation: settings.activation,
    ...(problem.classes.length && { "output-activation": settings.output_activation }),
    loss: settings.loss,
    solver: settings.solver,
    ...(!run.isFullBatch && {
      "learning-rate": settings.learning_rate,
      ...(settings.decay && { decay: settings.decay }),
      "batch-size": run.batchSize,
    }),
    epochs: settings.epochs,
    seed: settings.seed,
  };
  const targetOf = (y) => (problem.classes.length ? problem.shell.classes[y] : y);
  return [
    `briskmlp trace ${problem.shell.data}`,
    ...Object.entries(flags).map(([name, value]) => `--${name} ${value}`),
    ...points.map(({ x, y }) => `--point ${shellWord([...x, targetOf(y)].join(","))}`),
    `-o ${problem.shell.data.endsWith("repeat.html") ? "again" : "repeat"}.html`, // not its own input
  ].join(" ");
}

// The estimator's parameters, as `RunSettings.parameters` has them but without those of no effect.
function parametersFor({ problem, settings, isFullBatch, batchSize }) {
  const { solver, hidden, decay } = settings;
  const isDescent = !isFullBatch && solver !== "adam";
  return {
    hidden_layer_sizes: `(${hidden.join(", ")}${hidden.length === 1 ? "," : ""})`,
    activation: `'${settings.activation}'`,
    ...(problem.classes.length && { output_activation: `'${settings.output_activation}'` }),
    loss: `'${settings.loss}'`,
    solver: `'${isDescent ? "sgd" : solver}'`,
    ...(isDescent && { momentum: solver === "sgd" ? 0 : MOMENTUM }),
    ...(solver === "momentum" && { nesterovs_momentum: "False" }),
    ...(!isFullBatch && {
      learning_rate_init: settings.learning_rate,
      ...(decay && { learning_rate: "'epoch_decay'", power_t: decay }),
      batch_size: batchSize,
      n_iter_no_change: "np.inf",
    }),
    max_iter: settings.epochs,
    alpha: 0,
    tol: 0,
    random_state: settings.seed,
  };
}

// The program that repeats a run. Its last comment holds the final loss, once that is known.
function pythonFor(run) {
  const { problem, points } = run;
  const estimator = problem.classes.length ? "MLPClassifier" : "MLPRegressor";
  const targets = points.map(({ y }) => (problem.classes.length ? problem.python.classes[y] : y));
  const added = [
    `X = np.vstack([X, ${points.map(({ x }) => `[${x.join(", ")}]`).join(", ")}])`,
    `y = np.append(y, [${targets.join(", ")}])`,
  ];
  const diverges = run.ending === "diverged";
  const loss =
    run.ending && !diverges && run.repeatsUntil === null
      ? `  # ${plainNumber(run.checkpoints.at(-1).loss)}`
      : "";
  return [
    "import numpy as np",
    `from briskmlp import ${estimator}, trace, trace_data`,
    "",
    `X, y = trace_data(${problem.python.data})`,
    ...(points.length ? added : []),
    `model = ${estimator}(`,
    ...Object.entries(parametersFor(run)).map(([name, value]) => `    ${name}=${value},`),
    ")",
    `model.fit(X, y)  # ${diverges ? "raises an error, as training diverges" : "may warn that it reached max_iter"}`,
    `print(trace(model, X, y).loss_mean)${loss}`,
  ].join("\n");
}

const pythonForWeights = ({ loss }) =>
  [
    "import json",
    "",
    "with open('weights.json') as file:",
    "    step = trace(model, X, y, weights=json.load(file))",
    `print(step.loss_mean)  # ${plainNumber(loss)}`,
    "model.coefs_ = step.before.coefs",
    "model.intercepts_ = step.before.intercepts",
  ].join("\n");

// The weights as `briskmlp.trace` takes them: a row of W belongs to one unit.
function namedWeights({ run: { network }, theta }) {
  const { widths } = network;
  const layers = range(network.last).flatMap((l) => {
    const from = (source) => (unit) => theta[network.indexOf(l, source, unit)];
    const units = range(widths[l + 1]);
    const matrix = units.map((unit) => range(widths[l]).map((source) => from(source)(unit)));
    return [
      [`W${l + 1}`, matrix],
      [`b${l + 1}`, units.map(from(widths[l]))],
    ];
  });
  return Object.fromEntries(layers);
}

// Shows how to repeat `run`, which lacks the edits that neither the command nor `fit` can make.
function showRepeat(run, edits) {
  setText(byId("command"), commandFor(run));
  setText(byId("python"), pythonFor(run));
  byId("not-repeated").hidden = !edits.length;
  byId("unstable").hidden = run.repeatsUntil === null;
  byId("repeats-until").textContent = counted(run.repeatsUntil ?? 0, "update");
}

function showWeights(now) {
  setText(byId("python-weights"), pythonForWeights(now));
  byId("weights-moment").textContent = momentText(now);
  byId("download").disabled = !now.theta.every(Number.isFinite);
}

on(byId("download"), "click", () => {
  const file = new Blob([JSON.stringify(namedWeights(session.now))], { type: "application/json" });
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: "weights.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});

// Copies a text, and says so on the button. It says `otherwise` if the browser does not allow it.
async function copy(button, text, otherwise) {
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = otherwise;
  }
  setTimeout(() => (button.textContent = label), 2000);
}

for (const button of document.querySelectorAll("[data-copies]")) {
  on(button, "click", () => {
    const code = byId(button.dataset.copies);
    getSelection().selectAllChildren(code);
    copy(button, code.textContent, "Selected");
  });
}
