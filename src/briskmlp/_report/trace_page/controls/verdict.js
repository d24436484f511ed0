// A run in words: where it stands, how it ended, and how it differs from the pinned one.

function scoreText(run, { loss, correct }) {
  const hasClasses = run.problem.classes.length && Number.isFinite(loss);
  return `loss ${format(loss)}${hasClasses ? ` · ${whole(correct)} of ${whole(run.x.length)} rows right` : ""}`;
}

function momentText(now) {
  const { run, done } = now;
  const epochs = Number((done / run.perEpoch).toFixed(2));
  const updates = run.isFullBatch ? "" : ` · ${counted(done, "update")}`;
  return `${epochName(run)} ${whole(epochs)}${updates} · ${scoreText(run, now)}`;
}

// {text, isTrouble}, for a run that has ended.
function verdictOn(run) {
  const { checkpoints, settings, total } = run;
  const [first, last] = [checkpoints[0], checkpoints.at(-1)];
  const peak = checkpoints.reduce((a, b) => (b.loss > a.loss && Number.isFinite(b.loss) ? b : a));
  const rate = `a rate of ${settings.learning_rate}`;
  const isEdited = run.edits.some(({ done }) => done <= total);
  const orEdit = isEdited ? " An edited weight that is far too large does the same." : "";
  const overshoot =
    `With ${rate}, an update can overshoot the lowest point and land higher on the other side, ` +
    `where the slope is steeper, so that the next overshoots further.${orEdit}`;
  const cause = run.isFullBatch ? orEdit : overshoot;
  const climb = `from ${format(first.loss)} to ${format(peak.loss)} in ${counted(peak.done, "update")}`;
  if (run.ending === "diverged") {
    const text =
      `This run diverged. ${peak.done ? `The loss rose ${climb}. ` : ""}In update ${whole(total + 1)} it ` +
      `outgrew the largest number that a computer holds, and training stopped. ${cause}`;
    return { text, isTrouble: true };
  }
  const length = counted(total / run.perEpoch, epochName(run));
  const early =
    run.ending === "converged" ? " L-BFGS stopped there, as the loss had levelled off." : "";
  const score = run.problem.classes.length
    ? `, with ${whole(last.correct)} of ${whole(run.x.length)} rows right`
    : "";
  const ending = `In ${length} the mean loss went from ${format(first.loss)} to ${format(last.loss)}${score}.${early}`;
  const wasThrown = peak.loss > 10 * first.loss && last.loss > first.loss / 2;
  if (run.isFullBatch || isEdited || !(wasThrown || last.loss > first.loss))
    return { text: ending };
  const trouble = wasThrown
    ? `This run diverged: the loss rose ${climb}.`
    : "The loss did not fall.";
  return { text: `${trouble} ${ending} ${overshoot}`, isTrouble: true };
}

const lowerRate = ({ problem, settings }) =>
  Number(
    Math.min(
      settings.learning_rate / 10,
      3 * defaultsOf(problem, settings.solver).learning_rate,
    ).toPrecision(3),
  );

function showVerdict(run) {
  const { text, isTrouble = false } = run.ending ? verdictOn(run) : { text: "Training…" };
  if (byId("verdict").textContent !== text) byId("verdict").textContent = text; // or it is read out again
  Object.assign(byId("trained"), {
    hidden: Boolean(run.ending),
    value: run.checkpoints.at(-1)?.done / run.total || 0,
  });
  byId("outcome").classList.toggle("trouble", isTrouble);
  byId("lower-rate").hidden = !isTrouble || run.isFullBatch;
  byId("lower-rate").textContent = `Try a rate of ${lowerRate(run)}`;
}

byId("lower-rate").onclick = () => {
  session.retrain({ settings: { ...session.run.settings, learning_rate: lowerRate(session.run) } });
  byId("play").focus();
};

function traitsOf(run) {
  const { problem, settings, points, edits } = run;
  return [
    problem.title,
    `${run.network.widths.join("–")} network`,
    settings.activation,
    pairingOf(run).name.replace(/^\d\. /, ""),
    SOLVERS[settings.solver],
    run.isFullBatch ? "" : `rate ${settings.learning_rate}`,
    run.isFullBatch ? "" : `decay ${settings.decay}`,
    `batch of ${run.batchSize}`,
    counted(settings.epochs, epochName(run)),
    `seed ${settings.seed}`,
    counted(points.length, "added point"),
    counted(edits.length, "edit"),
  ];
}

// What is true of `run` and not of `other`.
function differences(run, other) {
  const others = traitsOf(other);
  return traitsOf(run)
    .filter((trait, i) => trait && trait !== others[i])
    .join(" · ");
}
