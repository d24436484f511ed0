// The form that sets up a run. Its fields are named as the settings are.

const form = byId("settings");
const { limits } = content;
const hasTwo = (classes) => classes === 2;
const hasMany = (classes) => classes > 2;
const hasAny = (classes) => classes > 0;
const hasNone = (classes) => classes === 0;
// The first seven are numbered as in the guide. `suits` takes a problem's count of classes.
const PAIRINGS = [
  ["1. Sigmoid, cross-entropy", "logistic", "log_loss", hasTwo],
  ["2. Sigmoid, squared error", "logistic", "squared_error", hasTwo],
  ["3. Softmax, cross-entropy", "softmax", "log_loss", hasAny],
  ["4. Q sigmoids, squared error", "logistic", "squared_error", hasMany],
  ["5. Softmax, squared error", "softmax", "squared_error", hasAny],
  ["6. Q sigmoids, cross-entropy", "logistic", "log_loss", hasMany],
  ["7. Identity, squared error", "identity", "squared_error", hasNone],
  ["Identity, absolute error", "identity", "absolute_error", hasNone],
  ["Identity, Huber loss", "identity", "huber", hasNone],
].map(([name, output_activation, loss, suits]) => ({
  name,
  settings: { output_activation, loss },
  suits: (problem) => suits(problem.classes.length),
}));
const SOLVERS = {
  sgd: "SGD",
  momentum: "Momentum",
  nesterov: "Nesterov",
  adam: "Adam",
  lbfgs: "L-BFGS",
};
const NUMBER_FIELDS = ["learning_rate", "decay", "batch_size", "epochs", "seed"];

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const pairingOf = ({ problem, settings: { output_activation, loss } }) =>
  PAIRINGS.find(
    (pairing) => pairing.suits(problem) && isSame(pairing.settings, { output_activation, loss }),
  );
const problemFor = (pairing, current) => [current, ...Object.values(PROBLEMS)].find(pairing.suits);
const defaultsOf = (problem, solver) => ({
  ...problem.settings,
  ...(solver === "adam" && { learning_rate: content.constants.adamRate }),
});

function showSettings(run) {
  const { problem, settings } = run;
  const fields = form.elements;
  const names = PAIRINGS.map((pairing) => {
    const suited = problemFor(pairing, problem);
    return suited === problem ? pairing.name : `${pairing.name} (on ${suited.title})`;
  });
  setOptions(fields.pairing, names, PAIRINGS.indexOf(pairingOf(run)));
  fields.problem.value = problem.key;
  for (const name of ["activation", "solver"]) fields[name].value = settings[name];
  for (const name of NUMBER_FIELDS) {
    if (fields[name].valueAsNumber !== settings[name]) fields[name].value = settings[name];
  }
  if (!isSame(widthsIn(fields.hidden.value), settings.hidden) || !fields.hidden.value) {
    fields.hidden.value = settings.hidden.join(", ") || "0";
  }
  for (const name of ["learning_rate", "decay", "batch_size"])
    fields[name].disabled = run.isFullBatch;
  showFault(null, "");
}

// "8, 4" is two layers, and "0" none. Anything else gives null.
function widthsIn(text) {
  if (/^\s*(0|none)?\s*$/i.test(text)) return [];
  const parts = text.split(/[\s,]+/).filter(Boolean);
  return parts.every((part) => /^0*[1-9]\d*$/.test(part)) ? parts.map(Number) : null;
}

function showFault(field, message) {
  for (const each of form.elements) each.setAttribute("aria-invalid", each === field);
  byId("fault").textContent = message && `${message} The run below keeps its settings.`;
}

// [field, message] for the first setting that cannot be used.
function faultIn(problem, settings) {
  const fields = form.elements;
  const { hidden } = settings;
  if (!hidden)
    return [
      fields.hidden,
      "Give each hidden layer's units, such as 8, 4, or 0 for no hidden layer.",
    ];
  const widths = widthsOf(problem, settings);
  const counts = {
    layers: hidden.length,
    units: Math.max(0, ...hidden),
    weights: widths.slice(1).reduce((sum, units, l) => sum + (widths[l] + 1) * units, 0),
  };
  for (const [name, count] of Object.entries(counts)) {
    const { most, noun } = limits[name];
    if (count > most)
      return [fields.hidden, `A page has room for ${whole(most)} ${noun}, not ${whole(count)}.`];
  }
  const wrong = NUMBER_FIELDS.map((name) => fields[name]).find((field) => !field.validity.valid);
  if (wrong || !(settings.learning_rate > 0)) {
    const field = wrong ?? fields.learning_rate;
    return [field, `${field.labels[0].firstChild.data.trim()} must be ${field.dataset.wanted}.`];
  }
  return null;
}

function readSettings(changed) {
  const { run } = session;
  const fields = form.elements;
  let [problem, pairing] = [PROBLEMS[fields.problem.value], PAIRINGS[fields.pairing.selectedIndex]];
  if (changed === fields.pairing) problem = problemFor(pairing, problem);
  else if (problem !== run.problem) pairing = pairingOf({ problem, settings: problem.settings });
  const settings = {
    ...run.settings,
    hidden: widthsIn(fields.hidden.value),
    activation: fields.activation.value,
    solver: fields.solver.value,
    ...Object.fromEntries(NUMBER_FIELDS.map((name) => [name, fields[name].valueAsNumber])),
    ...pairing.settings,
  };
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
  if (problem === run.problem && isSame(settings, run.settings)) return showSettings(run);
  session.retrain({ problem, settings });
}

form.elements.problem.append(
  ...Object.values(PROBLEMS).map(({ title, key }) => new Option(title, key)),
);
form.elements.activation.append(...Object.keys(ACTIVATIONS).map((name) => new Option(name, name)));
form.elements.solver.append(...Object.entries(SOLVERS).map(([key, name]) => new Option(name, key)));

let typingTimer;
form.oninput = ({ target }) => {
  clearTimeout(typingTimer);
  if (target.value) typingTimer = setTimeout(() => readSettings(target), 500);
};
form.onchange = ({ target }) => {
  clearTimeout(typingTimer);
  readSettings(target);
};
form.onsubmit = (event) => event.preventDefault();
