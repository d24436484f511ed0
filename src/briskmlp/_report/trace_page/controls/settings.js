// The form that sets up a run. Its fields are named as the settings are.

const form = byId("settings");
const { limits } = content;
// The kinds of data, each with the test of a problem's count of classes.
const SUITS = {
  "2 classes": (classes) => classes === 2,
  "3 or more classes": (classes) => classes > 2,
  classes: (classes) => classes > 0,
  regression: (classes) => classes === 0,
};
// The first seven are numbered as in the guide.
const PAIRINGS = [
  ["1. Sigmoid, cross-entropy", "logistic", "log_loss", "2 classes"],
  ["2. Sigmoid, squared error", "logistic", "squared_error", "2 classes"],
  ["3. Softmax, cross-entropy", "softmax", "log_loss", "classes"],
  ["4. Q sigmoids, squared error", "logistic", "squared_error", "3 or more classes"],
  ["5. Softmax, squared error", "softmax", "squared_error", "classes"],
  ["6. Q sigmoids, cross-entropy", "logistic", "log_loss", "3 or more classes"],
  ["7. Identity, squared error", "identity", "squared_error", "regression"],
  ["Identity, absolute error", "identity", "absolute_error", "regression"],
  ["Identity, Huber loss", "identity", "huber", "regression"],
].map(([name, output_activation, loss, data]) => ({
  name,
  data,
  settings: { output_activation, loss },
  suits: (problem) => SUITS[data](problem.classes.length),
}));
const SOLVERS = {
  sgd: "SGD",
  momentum: "Momentum",
  nesterov: "Nesterov",
  adam: "Adam",
  lbfgs: "L-BFGS",
};
const wholeNumbers = (least, most) => ({
  wanted: `a whole number from ${least} to ${whole(most)}`,
  isValid: (value) => Number.isInteger(value) && least <= value && value <= most,
});
const NUMBER_FIELDS = {
  learning_rate: { wanted: "a number above 0", isValid: (rate) => 0 < rate && rate < Infinity },
  decay: { wanted: "a number from 0 to 2", isValid: (decay) => 0 <= decay && decay <= 2 },
  batch_size: { ...wholeNumbers(1, Infinity), wanted: "a whole number above 0" },
  epochs: wholeNumbers(1, limits.epochs.most),
  seed: wholeNumbers(0, 2 ** 32 - 1),
};
const TYPING_MILLISECONDS = 500;

const pairingOf = ({ problem, settings: { output_activation, loss } }) =>
  PAIRINGS.find(
    (pairing) => pairing.suits(problem) && isSame(pairing.settings, { output_activation, loss }),
  );
const defaultsOf = (problem, solver) => ({
  ...problem.settings,
  ...(solver === "adam" && { learning_rate: content.constants.adamRate }),
});

function showSettings(run) {
  const { problem, settings } = run;
  const fields = form.elements;
  const names = PAIRINGS.map(({ name, data, suits }) =>
    suits(problem) ? name : `${name} (for ${data})`,
  );
  setOptions(fields.pairing, names, PAIRINGS.indexOf(pairingOf(run)));
  PAIRINGS.forEach(({ suits }, i) => (fields.pairing[i].disabled = !suits(problem)));
  fields.problem.value = problem.key;
  for (const name of ["activation", "solver"]) fields[name].value = settings[name];
  for (const name in NUMBER_FIELDS) {
    if (fields[name].valueAsNumber !== settings[name]) fields[name].value = settings[name];
  }
  if (!isSame(widthsIn(fields.hidden.value), settings.hidden) || !fields.hidden.value) {
    fields.hidden.value = settings.hidden.join(", ") || "0";
  }
  for (const name of ["learning_rate", "decay", "batch_size"])
    fields[name].disabled = run.isFullBatch;
  showFault();
}

// The widths in a text: "8, 4" is two layers, and "0" none. Anything else gives null.
function widthsIn(text) {
  if (/^\s*(0|none)?\s*$/i.test(text)) return [];
  const parts = text.split(/[\s,]+/).filter(Boolean);
  return parts.every((part) => /^0*[1-9]\d*$/.test(part)) ? parts.map(Number) : null;
}

function showFault(name, message = "") {
  for (const each of form.elements) each.setAttribute("aria-invalid", each.name === name);
  byId("fault").textContent = message && `${message} The run below keeps its settings.`;
}

function weightCount(problem, settings) {
  const widths = widthsOf(problem, settings);
  return total(widths.slice(1).map((units, l) => (widths[l] + 1) * units));
}

// [name, message] for the first setting that cannot be used, or null.
function faultIn(problem, settings) {
  const { hidden } = settings;
  if (!hidden)
    return ["hidden", "Give each hidden layer's units, such as 8, 4, or 0 for no hidden layer."];
  const counts = {
    layers: hidden.length,
    units: largestOf(hidden, 0),
    weights: weightCount(problem, settings),
  };
  for (const [name, count] of Object.entries(counts)) {
    const { most, noun } = limits[name];
    if (count > most)
      return ["hidden", `A page has room for ${whole(most)} ${noun}, not ${whole(count)}.`];
  }
  for (const [name, { wanted, isValid }] of Object.entries(NUMBER_FIELDS)) {
    const label = form.elements[name].labels[0].firstChild.data.trim();
    if (!isValid(settings[name])) return [name, `${label} must be ${wanted}.`];
  }
  return null;
}

// Trains by the form's settings, and plays the new run if `plays`.
function applySettings(plays) {
  const { run } = session;
  const fields = form.elements;
  const problem = PROBLEMS[fields.problem.value];
  if (session.kept.has(problem)) return session.retrain(session.kept.get(problem), plays);
  const pairing =
    problem === run.problem
      ? PAIRINGS[fields.pairing.selectedIndex]
      : pairingOf({ problem, settings: problem.settings });
  const settings = {
    ...run.settings,
    hidden: widthsIn(fields.hidden.value),
    activation: fields.activation.value,
    solver: fields.solver.value,
    ...pairing.settings,
  };
  for (const name in NUMBER_FIELDS) settings[name] = fields[name].valueAsNumber;
  // What the reader has left at its default follows the default of the new problem or solver.
  const [old, fresh] = [
    defaultsOf(run.problem, run.settings.solver),
    defaultsOf(problem, settings.solver),
  ];
  for (const name of ["hidden", "learning_rate", "epochs"]) {
    if (isSame(settings[name], old[name])) settings[name] = fresh[name];
  }
  const fault = faultIn(problem, settings);
  if (fault) return showFault(...fault);
  if (problem !== run.problem)
    return session.retrain({ problem, settings, points: [], edits: [] }, plays);
  if (!isSame(settings, run.settings)) return session.retrain({ settings }, plays);
  showSettings(run);
  if (plays) session.replay();
}

form.elements.problem.append(
  ...Object.values(PROBLEMS).map(({ title, key }) => new Option(title, key)),
);
form.elements.activation.append(...Object.keys(ACTIVATIONS).map((name) => new Option(name, name)));
form.elements.solver.append(...Object.entries(SOLVERS).map(([key, name]) => new Option(name, key)));

// A menu or Enter plays the new run. Typing does not: Play would turn into Pause on the way to it.
let typingTimer;
on(form, "input", ({ target }) => {
  clearTimeout(typingTimer);
  showFault(); // now, or the line would go, and move the buttons, in the middle of a click
  if (target.value) typingTimer = setTimeout(() => applySettings(false), TYPING_MILLISECONDS);
});
on(form, "change", ({ target }) => {
  clearTimeout(typingTimer);
  applySettings(target.matches("select"));
});
on(form, "keydown", ({ key, target }) => {
  if (key === "Enter" && target.matches("input")) applySettings(true);
});
on(form, "submit", (event) => event.preventDefault());
