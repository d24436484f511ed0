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

const OVERSHOOT =
  "An update that is too long overshoots the lowest point, and can land higher on the other side.";

// What shows that a finished run's rate is too high, or "".
function signOfHighRate(run) {
  const { checkpoints, trial, total } = run;
  const [first, last] = [checkpoints[0].loss, checkpoints.at(-1).loss];
  const peak = checkpoints.reduce((a, b) => (b.loss > a.loss && Number.isFinite(b.loss) ? b : a));
  const climb = `from ${format(first)} to ${format(peak.loss)} in ${counted(peak.done, "update")}`;
  if (run.ending === "diverged") return peak.done ? `The loss rose ${climb}.` : "";
  if (run.isFullBatch || run.edits.length) return "";
  if (peak.loss > 10 * first && last > first / 2)
    return `This run diverged: the loss rose ${climb}.`;
  if (last > first) return "The loss did not fall.";
  // Differences that are small beside the starting loss do not count.
  const isAbove = (loss, other) => loss > 1.25 * other && loss - other > 0.05 * first;
  if (trial && isAbove(last, trial.loss))
    return `At a rate of ${trial.rate}, the same run ends at ${format(trial.loss)}.`;
  const late = checkpoints.filter(({ done }) => done > total / 2).map(({ loss }) => loss);
  const jumps = late.filter((loss, i) => i && isAbove(loss, late[i - 1])).length;
  return jumps > Math.max(1, late.length / 10) ? "The loss jumps about, and does not settle." : "";
}

// What a finished run's dead ReLUs mean, or "".
function deadText({ checkpoints, network }) {
  const [atStart, dead] = [checkpoints[0].dead.length, checkpoints.at(-1).dead.length];
  if (!dead) return "";
  const units = counted(total(network.widths.slice(1, -1)), "ReLU");
  return (
    `${whole(dead)} of the ${units} ${dead === 1 ? "is" : "are"} dead, against ${whole(atStart)} at the start. ` +
    "A dead unit's sum is at or below 0 for every row, where its slope is 0, so its weights get no gradient. " +
    "An unlucky start or a long update puts it there; leaky_relu keeps a small slope."
  );
}

// {text, isTooHigh, hasDead} for a run that has ended.
function verdictOn(run) {
  const { checkpoints, settings, total } = run;
  const [first, last] = [checkpoints[0], checkpoints.at(-1)];
  const sign = signOfHighRate(run);
  const tooHigh = `A rate of ${settings.learning_rate} is too high here. ${OVERSHOOT}`;
  const sentences = (...parts) => parts.filter(Boolean).join(" ");
  if (run.ending === "diverged") {
    const isEdited = run.edits.some(({ done }) => done <= total);
    const text = sentences(
      "This run diverged.",
      sign,
      `In update ${whole(total + 1)} the loss outgrew the largest number that a computer holds, and training stopped.`,
      isEdited && "An edited weight that is far too large does that, and so does too high a rate.",
      !isEdited &&
        !run.isFullBatch &&
        `${tooHigh} There the slope is steeper, so the next overshoots further.`,
    );
    return { text, isTooHigh: !run.isFullBatch };
  }
  const length = counted(total / run.perEpoch, epochName(run));
  const score = run.problem.classes.length
    ? `, with ${whole(last.correct)} of ${whole(run.x.length)} rows right`
    : "";
  const text = sentences(
    `In ${length} the mean loss went from ${format(first.loss)} to ${format(last.loss)}${score}.`,
    run.ending === "converged" && "L-BFGS stopped there, as the loss had levelled off.",
    sign && `${sign} ${tooHigh}`,
    deadText(run),
  );
  return { text, isTooHigh: Boolean(sign), hasDead: last.dead.length > 0 };
}

const lowerRate = ({ problem, settings }) =>
  Number(
    Math.min(
      settings.learning_rate / 10,
      3 * defaultsOf(problem, settings.solver).learning_rate,
    ).toPrecision(3),
  );

function showVerdict(run) {
  const { text, isTooHigh = false, hasDead } = run.ending ? verdictOn(run) : { text: "Training…" };
  setText(byId("verdict"), text);
  Object.assign(byId("trained"), {
    hidden: Boolean(run.ending),
    value: run.checkpoints.at(-1)?.done / run.total || 0,
  });
  byId("outcome").classList.toggle("trouble", isTooHigh || run.ending === "diverged");
  byId("lower-rate").hidden = !isTooHigh;
  setText(byId("lower-rate"), `Try a rate of ${lowerRate(run)}`);
  byId("leaky").hidden = !hasDead;
}

function trySettings(changes) {
  session.retrain({ settings: { ...session.run.settings, ...changes } }, true);
  byId("play").focus();
}
on(byId("lower-rate"), "click", () => trySettings({ learning_rate: lowerRate(session.run) }));
on(byId("leaky"), "click", () => trySettings({ activation: "leaky_relu" }));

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
