// The whole run: the model beside its loss curve, at the epoch that the slider picks.

const run = content.run;
const snapshots = run.snapshots;
const palette = content.colours.palette;
const BOX = { width: 440, height: 350, left: 58, right: 412, top: 10, bottom: 304 };
const MARKERS = [
  "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0",
  "M0,-1.25L1.15,0.85H-1.15Z",
  "M-0.9,-0.9H0.9V0.9H-0.9Z",
  "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
  "M0,1.25L1.15,-0.85H-1.15Z",
];
const FRAME_MILLISECONDS = 110;

function extent(values, margin = 0.06) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const room = margin * (high - low) || 1;
  return [low - room, high + room];
}

function ticksFor([low, high], least = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const gap = Math.max(least, [1, 2, 5, 10].find((m) => m * power >= (high - low) / 6) * power);
  const first = Math.ceil(low / gap);
  return range(Math.floor(high / gap) - first + 1).map((i) => (first + i) * gap);
}

// Draws the axes. `area` clips what is put in it; x and y turn values into its coordinates.
function makePlot(id, title, across, up) {
  const svg = byId(id);
  svg.previousElementSibling.textContent = title;
  svg.setAttribute("aria-label", title);
  svg.setAttribute("viewBox", `0 0 ${BOX.width} ${BOX.height}`);
  const [width, height] = [BOX.right - BOX.left, BOX.bottom - BOX.top];
  const share = ([low, high], value) => Math.max(-9, Math.min(9, (value - low) / (high - low)));
  const x = (value) => width * share(across.range, value);
  const y = (value) => height * (1 - share(up.range, value));
  for (const tick of across.ticks ?? ticksFor(across.range)) {
    const at = BOX.left + x(tick);
    draw(svg, "line", { x1: at, x2: at, y1: BOX.top, y2: BOX.bottom + 4, class: "grid" });
    draw(svg, "text", { x: at, y: BOX.bottom + 15, class: "muted" }, format(tick));
  }
  for (const tick of up.ticks ?? ticksFor(up.range)) {
    const at = BOX.top + y(tick);
    draw(svg, "line", { x1: BOX.left - 4, x2: BOX.right, y1: at, y2: at, class: "grid" });
    draw(svg, "text", { x: BOX.left - 7, y: at, class: "muted end" }, (up.format ?? format)(tick));
  }
  draw(svg, "text", { x: BOX.left + width / 2, y: BOX.height - 10 }, across.name);
  draw(svg, "text", { transform: `translate(8,${BOX.top + height / 2}) rotate(-90)` }, up.name);
  const frame = { x: BOX.left, y: BOX.top, width, height };
  const area = draw(svg, "svg", frame);
  draw(svg, "rect", { ...frame, fill: "none", stroke: "#aab4be" });
  const trace = (xs, ys) => `M${ys.map((value, i) => `${x(xs[i])},${y(value)}`).join(" ")}`;
  return { svg, area, x, y, width, height, trace, caption: svg.nextElementSibling };
}

const drawCurve = (area, stroke, width) =>
  draw(area, "path", { class: "curve", stroke, "stroke-width": width });

function drawMarker(parent, x, y, size, k, fill = palette[k % palette.length]) {
  const transform = `translate(${x},${y}) scale(${size})`;
  const d = MARKERS[k % MARKERS.length];
  draw(parent, "path", { d, transform, fill, stroke: "white", "stroke-width": 0.9 / size });
}

function addNote(plot, text) {
  plot.caption.appendChild(document.createElement("div")).textContent = text;
}

const pointSize = Math.max(2.8, Math.min(9, 50 / Math.sqrt(run.points.length)));
const firstAxis = { range: run.ranges[0], name: run.names[0] };
const heldNote = `The other ${widths[0] - run.names.length === 1 ? "input is held at its mean" : "inputs are held at their means"}, so points may lie off the model's picture.`;
const holdsInputs = widths[0] > run.names.length;

// Each of these draws a plot, and returns a function that shows a snapshot in it.
function boundaryPlot() {
  const isPlane = run.names.length === 2;
  const up = isPlane
    ? { range: run.ranges[1], name: run.names[1] }
    : { range: [-1, content.classes.length], name: "class", ticks: [] };
  const plot = makePlot("fit", "Decision boundary", firstAxis, up);
  const { width, height } = plot;
  const picture = draw(plot.area, "image", { width, height, preserveAspectRatio: "none" });
  const boundary = drawCurve(plot.area, "#1f2933", 1.5);
  boundary.setAttribute("transform", `scale(${width / 1000},${height / 1000})`);
  run.points.forEach(([a, b], i) => {
    const k = run.targets[i];
    drawMarker(plot.area, plot.x(a), plot.y(isPlane ? b : k), pointSize, k);
  });
  content.classes.slice(0, 16).forEach((name, k) => {
    const key = plot.caption.appendChild(document.createElement("span"));
    drawMarker(draw(key, "svg", { viewBox: "-7 -7 14 14" }), 0, 0, 5.5, k);
    key.append(` ${name}`);
  });
  addNote(plot, `Paler where the network is less sure. ${holdsInputs ? heldNote : ""}`);
  return (snapshot) => {
    picture.setAttribute("href", snapshot.picture);
    boundary.setAttribute("d", snapshot.boundary);
  };
}

function alongFirstAxis(count) {
  const [low, high] = firstAxis.range;
  return range(count).map((i) => low + ((high - low) * i) / (count - 1));
}

function curvePlot() {
  const up = { range: extent(run.targets, 0.15), name: run.target };
  const plot = makePlot("fit", "Fitted curve", firstAxis, up);
  run.points.forEach(([a], i) =>
    drawMarker(plot.area, plot.x(a), plot.y(run.targets[i]), 0.7 * pointSize + 0.5, 0, "#8793a0"),
  );
  const curve = drawCurve(plot.area, palette[0], 3);
  addNote(plot, `The network's prediction, over the data. ${holdsInputs ? heldNote : ""}`);
  const xs = alongFirstAxis(snapshots[0].curve.length);
  return (snapshot) => curve.setAttribute("d", plot.trace(xs, snapshot.curve));
}

function contributionPlot() {
  const count = snapshots[0].contributions.length;
  const everything = snapshots.flatMap((snapshot) => snapshot.contributions.flat());
  const up = { range: extent(everything), name: "weight × activation" };
  const plot = makePlot("shares", "Each hidden unit's contribution", firstAxis, up);
  const colours = palette.filter((colour) => colour !== "#f0e442"); // too pale for a thin line
  const curves = range(count).map((j) => drawCurve(plot.area, colours[j % colours.length], 2));
  curves.slice(colours.length).forEach((curve) => curve.setAttribute("stroke-dasharray", "6 4"));
  if (count <= shown[lastLayer]) {
    for (const j of range(count)) {
      const key = plot.caption.appendChild(document.createElement("span"));
      key.className = j < colours.length ? "key" : "key dashed";
      key.style.setProperty("--colour", colours[j % colours.length]);
      key.textContent = `unit ${j + 1}`;
    }
  }
  const all = widths[lastLayer];
  const part = count < all ? ` The first ${count} of ${all} are drawn.` : "";
  const total = content.output === "exp" ? "the logarithm of the curve" : "the fitted curve";
  addNote(plot, `With the output's bias, they add up to ${total}.${part}`);
  const xs = alongFirstAxis(snapshots[0].curve.length);
  return (snapshot) =>
    curves.forEach((curve, j) => curve.setAttribute("d", plot.trace(xs, snapshot.contributions[j])));
}

function lossPlot() {
  const epochs = snapshots.map((snapshot) => snapshot.epoch);
  const losses = snapshots.map((snapshot) => snapshot.loss);
  const [least, most] = [Math.min(...losses), Math.max(...losses)];
  const isLog = least > 0 && most > 1000 * least;
  const heights = isLog ? losses.map(Math.log10) : losses;
  const up = isLog
    ? { range: extent(heights), ticks: ticksFor(extent(heights), 1), format: (t) => format(10 ** t) }
    : { range: [0, 1.05 * most || 1] };
  const span = [0, Math.max(1, epochs.at(-1))];
  const across = { range: span, ticks: ticksFor(span, 1), name: run.unit };
  const plot = makePlot("loss", "Loss", across, { ...up, name: "mean loss" });
  drawCurve(plot.area, "#c3cbd3", 2).setAttribute("d", plot.trace(epochs, heights));
  const past = drawCurve(plot.area, palette[0], 3);
  const now = draw(plot.svg, "circle", { r: 5.5, fill: palette[0], stroke: "white" });
  addNote(plot, `The mean of J over all ${run.rows.toLocaleString("en")} rows${isLog ? ", on a logarithmic scale" : ""}.`);
  return (snapshot, index) => {
    past.setAttribute("d", plot.trace(epochs, heights.slice(0, index + 1)));
    now.setAttribute("cx", BOX.left + plot.x(epochs[index]));
    now.setAttribute("cy", BOX.top + plot.y(heights[index]));
  };
}

const hasContributions = snapshots[0].contributions?.length > 0;
byId("shares").parentElement.hidden = !hasContributions;
const painters = [
  content.classes.length ? boundaryPlot() : curvePlot(),
  ...(hasContributions ? [contributionPlot()] : []),
  lossPlot(),
];
const slider = byId("epoch");
let player = null;

function showEpoch(index) {
  const snapshot = snapshots[index];
  slider.value = index;
  for (const paint of painters) paint(snapshot, index);
  const score = snapshot.correct === null ? "" : ` · ${snapshot.correct} of ${run.rows} rows right`;
  const text = `${run.unit} ${snapshot.epoch} · loss ${format(snapshot.loss)}${score}`;
  byId("progress").textContent = text;
  slider.setAttribute("aria-valuetext", text);
}

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (player) return pause();
  if (slider.value === slider.max) showEpoch(0);
  byId("play").textContent = "Pause";
  player = setInterval(() => {
    showEpoch(Math.min(slider.valueAsNumber + 1, snapshots.length - 1));
    if (slider.value === slider.max) pause();
  }, FRAME_MILLISECONDS);
}

slider.max = snapshots.length - 1;
slider.oninput = () => {
  pause();
  showEpoch(slider.valueAsNumber);
};
byId("play").onclick = playOrPause;
document.addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() !== "p" || event.ctrlKey || event.metaKey || event.altKey) return;
  byId("run").scrollIntoView();
  playOrPause();
});
showEpoch(0);
