// Moving through the frames of an update, and from one update to the next.

const layers = range(lastLayer + 1);
const unitFrames = (kind, order) =>
  order.flatMap((layer) =>
    range(shown[layer + 1]).map((unit) => ({ phase: kind, kind, layer, unit })),
  );
const frames = [
  { phase: "forward", kind: "input" },
  ...unitFrames("forward", layers),
  { phase: "forward", kind: "output" },
  { phase: "loss", kind: "loss" },
  ...unitFrames("backward", [...layers].reverse()),
  ...unitFrames("update", [...layers].reverse()),
];
const lastPosition = frames.length * content.steps.length - 1;
const view = { position: 0, example: 0, notation: "unit" };
const frameAt = (position) => frames[position % frames.length];
const stepNumber = () => Math.floor(view.position / frames.length);

const OUTPUT_WORDS = {
  logistic: "The logistic function squeezes z into a number between 0 and 1.",
  softmax: "Softmax turns the scores z into probabilities that add up to 1.",
  identity: "For regression, the prediction is z itself.",
  exp: "The exponential keeps the predicted count positive.",
};
const UPDATE_WORDS = {
  adam: "Adam steps by m/√s, from running means of each gradient (m) and of its square (s).",
  lbfgs: "Each weight moves against its gradient, by the factor η that a line search found.",
};

// A heading, and a sentence or two on what happens.
function wordsFor(step, { kind, layer, unit }) {
  const isOutput = layer === lastLayer;
  const name = isOutput
    ? widths.at(-1) === 1 ? "the output" : `output ${unit + 1}`
    : `hidden unit ${unit + 1}${isDeep ? ` of layer ${layer + 1}` : ""}`;
  const ofBatch = step.size > 1 ? `, averaged over the batch of n = ${step.size}` : "";
  const columns = ofBatch && view.notation === "matrix" ? " Each example has a column." : "";
  const gradients = `A weight's gradient is this error times the value that the weight carried${ofBatch}.${columns}`;
  return {
    input: [
      `Forward pass: row ${step.rows[view.example]} goes in`,
      "The network sees only x. The target y is kept for the loss. Press Next, or the → key.",
    ],
    forward: [
      `Forward pass: ${name}`,
      isOutput
        ? "The output weighs the values before it and adds its bias."
        : "The unit weighs its inputs, adds its bias, and passes the sum through the activation f.",
    ],
    output: ["Forward pass: the prediction", OUTPUT_WORDS[content.output]],
    loss: [
      "Loss: how wrong was that?",
      "J is small when the prediction is close to the target. Training lowers its mean over the rows.",
    ],
    backward: [
      `Backward pass: ${name}`,
      isOutput
        ? `The error δ = ∂J/∂z is how fast the loss grows with z. ${gradients}`
        : `The error comes back along the unit's outgoing weights, and is scaled by the slope of f. ${gradients}`,
    ],
    update: [
      `Update: the weights into ${name}`,
      UPDATE_WORDS[content.rule] ??
        "Each weight moves against its gradient, by the learning rate η times that gradient.",
    ],
  }[kind];
}

// As large as fits the card; beyond the smallest size, the card scrolls.
function fitFormulas() {
  const card = byId("working");
  card.scrollTop = 0;
  for (const size of [1.45, 1.25, 1.1, 0.95]) {
    byId("formulas").style.fontSize = `${size}rem`;
    if (card.scrollHeight <= card.clientHeight) break;
  }
}

function showFrame() {
  const step = content.steps[stepNumber()];
  const frame = frameAt(view.position);
  if (view.example >= step.rows.length) view.example = 0;
  [byId("heading").textContent, byId("explanation").textContent] = wordsFor(step, frame);
  byId("formulas").innerHTML = formulasFor(step, view.example, view.notation === "matrix", frame);
  fitFormulas();
  drawNetwork(step, view.example, frame);
  byId("edge-labels").textContent =
    { backward: "∇ marks a gradient", update: "labels: the new weights" }[frame.kind] ?? "";

  const chosen = { phase: frame.phase, notation: view.notation };
  for (const [key, value] of Object.entries(chosen)) {
    for (const button of document.querySelectorAll(`[data-${key}]`)) {
      button.setAttribute("aria-pressed", button.dataset[key] === value);
    }
  }
  byId("back").disabled = view.position === 0;
  byId("next").disabled = view.position === lastPosition;
  byId("position").value = (view.position % frames.length) / (frames.length - 1);
  byId("update").value = stepNumber();
  byId("example").hidden = step.size === 1;
  byId("example").replaceChildren(...step.rows.map((row, i) => new Option(`Row ${row}`, i)));
  byId("example").value = view.example;
}

function change(changes) {
  Object.assign(view, changes);
  view.position = Math.max(0, Math.min(lastPosition, view.position));
  showFrame();
}

function nextPhaseStart(direction) {
  const isStart = (p) => p <= 0 || p >= lastPosition || frameAt(p).phase !== frameAt(p - 1).phase;
  let position = view.position + direction;
  while (!isStart(position)) position += direction;
  return position;
}

byId("back").onclick = () => change({ position: view.position - 1 });
byId("next").onclick = () => change({ position: view.position + 1 });
for (const button of byId("phases").children) {
  const start = frames.findIndex((frame) => frame.phase === button.dataset.phase);
  button.onclick = () => change({ position: stepNumber() * frames.length + start });
}
for (const button of byId("notations").children) {
  button.onclick = () => change({ notation: button.dataset.notation });
}
byId("update").append(
  ...content.steps.map((_, i) => new Option(`Update ${i + 1} of ${content.steps.length}`, i)),
);
byId("update").onchange = (event) =>
  change({ position: event.target.value * frames.length + (view.position % frames.length) });
byId("example").onchange = (event) => change({ example: Number(event.target.value) });

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (direction && event.target !== byId("epoch")) {
    event.preventDefault();
    change({ position: event.shiftKey ? nextPhaseStart(direction) : view.position + direction });
  } else if (event.key.toLowerCase() === "n") {
    change({ notation: view.notation === "unit" ? "matrix" : "unit" });
  }
});
window.addEventListener("resize", fitFormulas);
showFrame();
