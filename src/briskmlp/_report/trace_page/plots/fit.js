// What the network answers over the plotted inputs: its decision boundary, or its fitted curve.

const MOST_DRAWN = { points: 600, tiles: 8, contributions: 24, classes: 40 };
const MARKERS = [
  "M-1,0a1,1 0 1,0 2,0a1,1 0 1,0 -2,0",
  "M0,-1.25L1.15,0.85H-1.15Z",
  "M-0.9,-0.9H0.9V0.9H-0.9Z",
  "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
  "M0,1.25L1.15,-0.85H-1.15Z",
];
const MARKER_PATHS = MARKERS.map((outline) => new Path2D(outline));

// `feature` may be the place after the last, which is the target's.
function axisOf({ problem, x, y }, feature) {
  const values = feature < problem.features.length ? x.map((row) => row[feature]) : y;
  const name =
    [...problem.features, problem.target][feature] + (problem.scaled[feature] ? " (scaled)" : "");
  return { name, range: extent(values, new Set(values).size <= 2 ? 0.3 : 0.1) };
}

// The network's values on a grid over the plotted inputs, with the others at their means.
// `units` is [column][unit][place], for the first units of each column and for every output;
// `z` is [output][place].
function* surveyOf({ run, theta }) {
  const { network, problem } = run;
  const plotted = [...problem.plotted];
  const axes = plotted.map((feature) => axisOf(run, feature));
  const side = clamp(Math.floor(Math.sqrt(2e7 / network.size)), 20, 64);
  const [columns, rows] = axes.length === 2 ? [side, side] : [2 * side, 1];
  const units = network.widths.map((width, column) => {
    const most =
      column === network.last
        ? width
        : MOST_DRAWN[problem.classes.length ? "tiles" : "contributions"];
    return range(Math.min(width, most)).map(() => new Float64Array(columns * rows));
  });
  const z = units.at(-1).map((grid) => grid.slice());
  // A place is the middle of its cell.
  const along = ({ range: [low, high] }, i, count) => low + ((high - low) * (i + 0.5)) / count;
  const input = [...problem.means];
  for (let at = 0; at < columns * rows; at++) {
    input[plotted[0]] = along(axes[0], at % columns, columns);
    if (axes[1]) input[plotted[1]] = along(axes[1], Math.floor(at / columns), rows);
    network.forward(theta, input);
    units.forEach((grids, column) =>
      grids.forEach((grid, unit) => (grid[at] = network.h[column][unit])),
    );
    z.forEach((grid, k) => (grid[at] = network.a[network.last][k]));
    if (run.isTimeToYield()) yield;
  }
  const across = range(columns).map((i) => along(axes[0], i, columns));
  return { run, theta, plotted, axes, columns, rows, across, units, z };
}

// Returns the plot, with the axes that a click in it is read by.
function drawFit(figure, survey) {
  const { run, axes, plotted } = survey;
  const { problem } = run;
  const { classes } = problem;
  const classAxis = { name: "class", range: [-0.7, classes.length - 0.3], format: () => "" };
  const up = axes[1] ?? (classes.length ? classAxis : axisOf(run, problem.features.length));
  const plot = drawAxes(figure, axes[0], up);
  if (classes.length) drawRegions(plot, survey);

  const size = clamp(
    50 / Math.sqrt(Math.min(run.x.length, MOST_DRAWN.points)),
    2.6,
    classes.length ? 8 : 4,
  );
  const stride = Math.max(1, problem.x.length / MOST_DRAWN.points);
  const drawn = range(Math.round(problem.x.length / stride)).map((i) => Math.floor(i * stride));
  for (const row of [...drawn, ...run.points.map((_, i) => problem.x.length + i)]) {
    const [x, y] = [run.x[row][plotted[0]], axes[1] ? run.x[row][plotted[1]] : run.y[row]];
    const isAdded = row >= problem.x.length;
    const [shape, colour] = classes.length ? [run.y[row], colourOf(run.y[row])] : [0, "#8793a0"];
    drawMarker(
      plot.pen,
      plot.x(x),
      plot.y(y),
      isAdded ? Math.max(size, 6) : size,
      shape,
      colour,
      isAdded,
    );
  }

  const notes = [];
  if (classes.length) {
    addClassKeys(plot, classes);
    notes.push("Paler where the network is less sure.");
  } else {
    const curve = survey.units.at(-1)[0];
    strokePath(
      plot.pen,
      survey.across.map((x, i) => [plot.x(x), plot.y(curve[i])]),
      PALETTE[0],
      3,
    );
    const isInView = curve.some((value) => up.range[0] < value && value < up.range[1]);
    notes.push(
      isInView ? "The network's prediction, over the data." : "The prediction lies off the chart.",
    );
  }
  if (problem.features.length > plotted.length) notes.push("Other inputs are held at their means.");
  if (stride > 1) notes.push(`${MOST_DRAWN.points} of the rows are drawn.`);
  addNote(plot, notes.join(" "));
  return { ...plot, across: axes[0], up };
}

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
  Object.assign(pen, { strokeStyle: "#1f2933", lineWidth: 1.5, lineCap: "round" }).stroke();
}

function drawMarker(pen, x, y, size, shape, fillStyle, isAdded) {
  pen.save();
  pen.transform(size, 0, 0, size, x, y);
  const outline = isAdded
    ? { strokeStyle: "black", lineWidth: 2 / size }
    : { strokeStyle: "white", lineWidth: 0.9 / size };
  Object.assign(pen, { fillStyle, ...outline });
  pen.fill(MARKER_PATHS[shape % MARKERS.length]);
  pen.stroke(MARKER_PATHS[shape % MARKERS.length]);
  pen.restore();
}

function addClassKeys(plot, classes) {
  classes.slice(0, MOST_DRAWN.classes).forEach((name, k) => {
    const key = plot.caption.appendChild(document.createElement("span"));
    const icon = draw(key, "svg", { viewBox: "-1.3 -1.3 2.6 2.6", "aria-hidden": true });
    draw(icon, "path", { d: MARKERS[k % MARKERS.length], fill: colourOf(k) });
    key.append(` ${name}`);
  });
  if (classes.length > MOST_DRAWN.classes)
    plot.caption.append(`and ${classes.length - MOST_DRAWN.classes} more`);
}

// For regression: v_j h_j of the last hidden layer.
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
  const colours = PALETTE.filter((colour) => colour !== "#f0e442"); // too pale for a thin line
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
  addNote(plot, `With the output's bias, they add up to the curve.${part}`);
}
