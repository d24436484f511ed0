// The loss curve: bold up to the moment shown, pale beyond it, and beside those of other runs.

// `now` is {run, done, loss}. Each of `others` is {run, name, colour}.
function drawLoss(figure, now, others) {
  const { run } = now;
  const runs = [run, ...others.map((other) => other.run)];
  const losses = [now.loss, ...runs.flatMap((each) => each.checkpoints.map(({ loss }) => loss))];
  const finite = losses.filter(Number.isFinite);
  const [least, most] = [Math.max(1e-12, Math.min(...finite)), Math.max(0, ...finite)];
  const isLog = most > 300 * least;
  const heightOf = (loss) => (isLog ? Math.log10(Math.max(loss, least)) : loss);
  const up = isLog
    ? {
        range: extent([least, most].map(heightOf), 0.05),
        leastGap: 1,
        format: (tick) => format(10 ** tick, 1),
      }
    : { range: [0, Math.min(1.05 * most, Number.MAX_VALUE) || 1] };
  const epochs = Math.max(...runs.map((each) => Math.max(1, each.total) / each.perEpoch));
  const name = [...new Set(runs.map(epochName))].join(" or ");
  const across = { name, range: [0, epochs], leastGap: epochs >= 3 ? 1 : 0 };
  const plot = drawAxes(figure, across, { ...up, name: "mean loss" });

  // A loss that overflowed leaves by the top.
  const placeOf = ({ perEpoch }, { done, loss }) => [
    plot.x(done / perEpoch),
    Number.isFinite(loss) ? plot.y(heightOf(loss)) : plot.top,
  ];
  const pathOf = (each, points = each.checkpoints) => points.map((point) => placeOf(each, point));
  if (others.length) addKey(plot, "this run", PALETTE[0]);
  for (const other of others) {
    strokePath(plot.pen, pathOf(other.run), other.colour, 2, [6, 4]);
    addKey(plot, other.name, other.colour, true);
  }
  strokePath(plot.pen, pathOf(run), "#9cc8e1", 2);
  strokePath(
    plot.pen,
    pathOf(run, [...run.checkpoints.filter(({ done }) => done < now.done), now]),
    PALETTE[0],
    3,
  );
  const [cx, cy] = placeOf(run, now);
  draw(plot.svg, "circle", { cx, cy, r: 5.5, fill: PALETTE[0], stroke: "white" });

  const notes = [
    `The mean of J over all ${whole(run.x.length)} rows${isLog ? ", on a logarithmic scale" : ""}.`,
  ];
  if (runs.some((each) => pairingOf(each) !== pairingOf(run)))
    notes.push("The runs have different losses.");
  addNote(plot, notes.join(" "));
}

const epochName = (run) => (run.isFullBatch ? "iteration" : "epoch");
