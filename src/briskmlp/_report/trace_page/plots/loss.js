// The loss curve: bold up to the moment shown, pale beyond it, and beside those of other runs.

// Draws the curves. `now` is {run, done, loss}, and each of `others` is {run, name, colour}.
function drawLoss(figure, now, others) {
  const { run } = now;
  const runs = [run, ...others.map((other) => other.run)];
  const curves = runs.map((each) =>
    each.checkpoints.map(({ loss }) => loss).filter(Number.isFinite),
  );
  const peaks = curves.map((losses) => Math.max(0, ...losses));
  // A run that blew up leaves by the top, and does not flatten the others.
  const calmest = Math.max(Math.min(...peaks), ...curves.map((losses) => losses[0] ?? 0));
  const most = Math.min(Math.max(...peaks), 10 * calmest);
  const least = Math.max(1e-12, Math.min(...curves.flat()));
  const isLog = most > 300 * least;
  const heightOf = (loss) => (isLog ? Math.log10(Math.max(loss, least)) : loss);
  const up = isLog
    ? {
        range: extent([least, most].map(heightOf), 0.05),
        leastGap: 1,
        label: (tick) => format(10 ** tick, 1),
      }
    : { range: [0, Math.min(1.05 * most, Number.MAX_VALUE) || 1] };
  const epochs = Math.max(...runs.map((each) => Math.max(1, each.total) / each.perEpoch));
  const name = [...new Set(runs.map(epochName))].join(" or ");
  const across = { name, range: [0, epochs], leastGap: epochs >= 3 ? 1 : 0 };
  const plot = drawAxes(figure, across, { ...up, name: "mean loss" });

  const placeOf = ({ perEpoch }, { done, loss }) => [
    plot.x(done / perEpoch),
    Number.isFinite(loss) ? plot.y(heightOf(loss)) : -plot.height,
  ];
  const pathOf = (each, points = each.checkpoints) => points.map((point) => placeOf(each, point));
  if (others.length) addKey(plot, "this run", theme.accent);
  for (const other of others) {
    strokePath(plot.pen, pathOf(other.run), other.colour, 2, [6, 4]);
    addKey(plot, other.name, other.colour, true);
  }
  const passed = [...run.checkpoints.filter(({ done }) => done < now.done), now];
  strokePath(plot.pen, pathOf(run, passed), theme.accent, 3);
  plot.pen.globalAlpha = 0.45;
  strokePath(plot.pen, pathOf(run), theme.accent, 2);
  const [cx, cy] = placeOf(run, now);
  const shown = clamp(cy, plot.top, plot.top + plot.height);
  draw(plot.svg, "circle", { cx, cy: shown, r: 5.5, fill: theme.accent, stroke: theme.card });

  const notes = [
    `The mean of J over all ${whole(run.x.length)} rows${isLog ? ", on a logarithmic scale" : ""}.`,
  ];
  if (Math.max(...peaks) > most || runs.some(({ ending }) => ending === "diverged"))
    notes.push("A curve that leaves by the top has blown up.");
  if (runs.some((each) => pairingOf(each) !== pairingOf(run)))
    notes.push("The runs have different losses.");
  addNote(plot, notes.join(" "));
}

const epochName = (run) => (run.isFullBatch ? "iteration" : "epoch");
