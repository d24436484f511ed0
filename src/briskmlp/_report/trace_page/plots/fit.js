// What the network answers. If every input is plotted, that is a decision boundary or a curve.
// If not, no region or curve could be true of the rows, so each is drawn with its own prediction.

const MARKERS = [
  "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0",
  "M0,-1.25L1.15,0.85H-1.15Z",
  "M-0.9,-0.9H0.9V0.9H-0.9Z",
  "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
  "M0,1.25L1.15,-0.85H-1.15Z",
];
const MARKER_PATHS = MARKERS.map((outline) => new Path2D(outline));

function fitTitle({ classes, hasUnplotted }) {
  if (hasUnplotted) return "Each row's prediction";
  return classes.length ? "Decision boundary" : "Fitted curve";
}

// Draws the rows and what the network answers, and returns the plot.
function drawFit(figure, survey) {
  const { run, axes, plotted } = survey;
  const { classes, features } = run.problem;
  const classAxis = { name: "class", range: [-0.7, classes.length - 0.3], label: () => "" };
  const up = axes[1] ?? (classes.length ? classAxis : axisOf(run, features.length));
  const plot = drawAxes(figure, axes[0], up);
  const places = run.x.map((x, row) => [
    plot.x(x[plotted[0]]),
    plot.y(axes[1] ? x[plotted[1]] : run.y[row]),
  ]);
  if (classes.length) drawClasses(plot, survey, places);
  else drawRegression(plot, survey, places);
  return plot;
}

const markerSize = ({ x }, largest) => clamp(50 / Math.sqrt(x.length), 2.6, largest);

// Draws each row as its class's marker. The rings come from the predictions that are counted.
function drawClasses(plot, survey, places) {
  const { run, predictions, correct } = survey;
  const { classes, features, hasUnplotted } = run.problem;
  const { pen } = plot;
  if (!hasUnplotted) drawRegions(plot, survey);
  const size = markerSize(run, 8);
  const isWrong = (row) => predictions[row] !== run.y[row];
  for (const row of range(run.x.length).sort((a, b) => isWrong(a) - isWrong(b))) {
    const isAdded = row >= run.problem.x.length;
    const own = isAdded ? Math.max(size, 6) : size;
    pen.beginPath();
    pen.arc(...places[row], 1.25 * own + 2.5, 0, 2 * Math.PI);
    if (hasUnplotted) {
      // The disc is opaque, so that no row lies on the colour of its neighbour's prediction.
      Object.assign(pen, { fillStyle: theme.card }).fill();
      const fillStyle = colourOf(predictions[row]) ?? theme.card;
      Object.assign(pen, { fillStyle, globalAlpha: 0.42 }).fill();
      pen.globalAlpha = 1;
    }
    if (isWrong(row)) Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 1 }).stroke();
    drawMarker(pen, places[row], own, run.y[row], colourOf(run.y[row]), isAdded);
  }
  addClassKeys(plot, classes);
  const wrong = run.x.length - correct;
  const rings = wrong ? `Ringed: the ${counted(wrong, "wrong row")}.` : "No row is wrong.";
  const colours = hasUnplotted
    ? `A row's faint disc has the colour of the class predicted from all ${whole(features.length)} inputs.`
    : "Fainter where the network is less sure.";
  addNote(plot, `${colours} ${rings}`);
}

// Draws each row's target, and the curve or each row's prediction.
function drawRegression(plot, { run, predictions, across, units }, places) {
  const { features, hasUnplotted } = run.problem;
  const size = markerSize(run, 4);
  places.forEach((place, row) => {
    const isAdded = row >= run.problem.x.length;
    drawMarker(plot.pen, place, isAdded ? 6 : size, 0, theme.muted, isAdded);
  });
  const values = hasUnplotted ? predictions : units.at(-1)[0];
  if (hasUnplotted) {
    places.forEach(([x], row) =>
      drawMarker(plot.pen, [x, plot.y(values[row])], size, 3, theme.accent),
    );
    addMarkerKey(plot, "target", 0, theme.muted);
    addMarkerKey(plot, `predicted from all ${whole(features.length)} inputs`, 3, theme.accent);
  } else {
    const curve = across.map((x, i) => [plot.x(x), plot.y(values[i])]);
    strokePath(plot.pen, curve, theme.accent, 3);
    addNote(plot, "The network's prediction, over the data.");
  }
  const [low, high] = plot.up.range;
  if (!values.some((value) => low < value && value < high))
    addNote(plot, "The prediction lies off the chart.");
}

// Draws each row's prediction against its target, for a regression with several inputs.
function drawAgreement(figure, { run, predictions }) {
  const axis = axisOf(run, run.problem.features.length);
  const plot = drawAxes(figure, axis, { ...axis, name: "prediction" });
  const placeOf = (target, prediction) => [plot.x(target), plot.y(prediction)];
  const size = markerSize(run, 4);
  run.y.forEach((y, row) =>
    drawMarker(plot.pen, placeOf(y, predictions[row]), size, 3, theme.accent),
  );
  const diagonal = axis.range.map((end) => placeOf(end, end));
  strokePath(plot.pen, diagonal, theme.ink, 1.5, [6, 4]);
  addNote(plot, "A row on the dashed line is predicted exactly.");
}

// Paints each class's region, and draws the boundaries between them.
function drawRegions(plot, survey) {
  const { columns, rows } = survey;
  const outputs = survey.units.at(-1);
  // z decides as g does, and its ties are easier to place, as it never levels off.
  const [shares, scores] =
    outputs.length === 1
      ? [
          [outputs[0].map((g) => 1 - g), outputs[0]],
          [survey.z[0].map(() => 0), survey.z[0]],
        ]
      : [outputs, survey.z];
  const rgbs = scores.map((_, k) => rgbOf(colourOf(k)));
  const winners = [];
  function tintAt(at) {
    let [best, second, total] = [0, 0, shares[0][at]];
    for (let k = 1; k < scores.length; k++) {
      total += shares[k][at];
      second = Math.max(second, Math.min(shares[k][at], shares[best][at]));
      if (scores[k][at] > scores[best][at]) best = k;
    }
    winners[at] = best;
    return [rgbs[best], (0.42 * (shares[best][at] - second)) / total];
  }
  paintGrid(plot.pen, survey, tintAt, plot.left, plot.top, plot.width, plot.height);

  // Marching squares. Between two neighbours with different winners, the boundary is where they tie.
  const placeAt = (i, j) => Math.min(j, rows - 1) * columns + i;
  const lines = Math.max(rows, 2);
  const [cellWidth, cellHeight] = [
    plot.width / columns,
    rows > 1 ? plot.height / rows : 2 * plot.height,
  ];
  const bottom = plot.top + plot.height + (rows > 1 ? 0 : plot.height);
  function tie([i, j], [nextI, nextJ]) {
    const [here, there] = [placeAt(i, j), placeAt(nextI, nextJ)];
    if (winners[here] === winners[there]) return [];
    const lead = (at) => scores[winners[here]][at] - scores[winners[there]][at];
    const share = lead(here) / (lead(here) - lead(there));
    const [x, y] = [i + share * (nextI - i) + 0.5, j + share * (nextJ - j) + 0.5];
    return [[plot.left + x * cellWidth, bottom - y * cellHeight]];
  }
  const { pen } = plot;
  pen.beginPath();
  for (let j = 0; j < lines - 1; j++) {
    for (let i = 0; i < columns - 1; i++) {
      const corners = [
        [i, j],
        [i + 1, j],
        [i + 1, j + 1],
        [i, j + 1],
      ];
      const ties = corners.flatMap((corner, side) => tie(corner, corners[(side + 1) % 4]));
      const middle = [0, 1].map(
        (axis) => ties.reduce((sum, point) => sum + point[axis], 0) / ties.length,
      );
      for (const point of ties) {
        pen.moveTo(...point);
        pen.lineTo(...middle);
      }
    }
  }
  Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 1.5, lineCap: "round" }).stroke();
}

function drawMarker(pen, [x, y], size, shape, fillStyle, isAdded = false) {
  if (Number.isNaN(y)) return;
  pen.save();
  pen.transform(size, 0, 0, size, x, y);
  const [strokeStyle, width] = isAdded ? [theme.ink, 2] : [theme.card, 0.9];
  Object.assign(pen, { fillStyle, strokeStyle, lineWidth: width / size });
  pen.fill(MARKER_PATHS[shape % MARKERS.length]);
  pen.stroke(MARKER_PATHS[shape % MARKERS.length]);
  pen.restore();
}

function addMarkerKey({ caption }, text, shape, fill) {
  const key = caption.appendChild(document.createElement("span"));
  const icon = draw(key, "svg", { viewBox: "-1.3 -1.3 2.6 2.6", "aria-hidden": true });
  draw(icon, "path", { d: MARKERS[shape % MARKERS.length], fill });
  key.append(` ${text}`);
}

function addClassKeys(plot, classes) {
  classes
    .slice(0, MOST_DRAWN.classes)
    .forEach((name, k) => addMarkerKey(plot, name, k, colourOf(k)));
  if (classes.length > MOST_DRAWN.classes)
    plot.caption.append(`and ${classes.length - MOST_DRAWN.classes} more`);
}

// Draws v_j h_j of the last hidden layer, for a regression with one input.
function drawContributions(figure, { run, theta, axes, across, units }) {
  const { network } = run;
  const layer = network.last - 1;
  const curves = units[layer].map((h, j) =>
    Array.from(h, (value) => value * theta[network.indexOf(layer, j, 0)]),
  );
  const plot = drawAxes(figure, axes[0], {
    name: "weight × activation",
    range: extent([-1, 1, ...curves.flat()]),
  });
  const colours = theme.palette.filter((colour) => colour !== "#f0e442"); // too pale for a thin line
  curves.forEach((curve, j) => {
    const [colour, isDashed] = [colours[j % colours.length], j >= colours.length];
    strokePath(
      plot.pen,
      across.map((x, i) => [plot.x(x), plot.y(curve[i])]),
      colour,
      2,
      isDashed ? [6, 4] : [],
    );
    if (curves.length <= MOST_DRAWN.tiles) addKey(plot, `unit ${j + 1}`, colour, isDashed);
  });
  const all = network.widths[layer];
  const part = curves.length < all ? ` The first ${curves.length} of ${all} are drawn.` : "";
  const scaled = run.problem.scalings.at(-1) ? ", in its scaled units" : "";
  addNote(plot, `With the output's bias, they add up to the curve${scaled}.${part}`);
}
