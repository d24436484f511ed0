// L-BFGS: a twin of `_training/lbfgs.py`, which explains it.

const LBFGS = {
  pairs: 10,
  leastFall: 1e7 * Number.EPSILON,
  mostEvaluations: 15000,
  longestStep: 1e10,
  ceiling: -Math.log(Number.EPSILON), // of a term of the log loss, as in the estimator
};

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
const plus = (a, factor, b) => a.map((value, i) => value + factor * b[i]);

// −H ∇, by the two-loop recursion over the latest steps and the changes they made to the gradient.
function descent(pairs, gradient) {
  let direction = gradient.map((value) => -value);
  if (!pairs.length) return direction;
  const shares = [];
  for (const { step, change, curvature } of pairs.toReversed()) {
    shares.unshift(dot(step, direction) / curvature);
    direction = plus(direction, -shares[0], change);
  }
  const newest = pairs.at(-1);
  const scale = newest.curvature / dot(newest.change, newest.change);
  direction = direction.map((value) => value * scale);
  pairs.forEach(({ step, change, curvature }, i) => {
    direction = plus(direction, shares[i] - dot(change, direction) / curvature, step);
  });
  return direction;
}

// One iteration from {theta, loss, gradient, pairs, isFirst}. Returns the next such point, with the
// `direction` and `rate` that led there, or null if even the way straight down leads nowhere.
function* iterate(objective, from) {
  const direction = descent(from.pairs, from.gradient);
  function* evaluate(step) {
    const theta = plus(from.theta, step, direction);
    const { loss, gradient } = yield* objective(theta);
    return { step, value: loss, slope: dot(gradient, direction), theta, gradient };
  }
  const start = { step: 0, value: from.loss, slope: dot(from.gradient, direction) };
  const guess = from.isFirst ? 1 / Math.sqrt(dot(direction, direction)) : 1;
  const end = yield* lineSearch(evaluate, start, Math.min(guess, LBFGS.longestStep));
  if (!end) return from.pairs.length ? yield* iterate(objective, { ...from, pairs: [] }) : null;

  let pairs = from.pairs;
  const curvature = (end.slope - start.slope) * end.step;
  if (curvature > Number.EPSILON * -start.slope * end.step) {
    const step = direction.map((value) => end.step * value);
    const change = plus(end.gradient, -1, from.gradient);
    pairs = [...pairs, { step, change, curvature }].slice(-LBFGS.pairs);
  }
  return {
    theta: end.theta,
    loss: end.value,
    gradient: end.gradient,
    pairs,
    direction,
    rate: end.step,
  };
}

// Moré and Thuente's search for a step that meets the strong Wolfe conditions.
function* lineSearch(evaluate, start, step) {
  if (!(start.slope < 0)) return null;
  const wantedSlope = 1e-3 * start.slope;
  let [best, other, bracketed, hasTurned] = [start, start, false, false];
  let [low, high, widths] = [0, 5 * step, [2 * LBFGS.longestStep, LBFGS.longestStep]];
  const isSpent = () => bracketed && (!(low < step && step < high) || high - low <= 0.1 * high);
  for (let trials = 0; trials < 20; trials++) {
    const trial = yield* evaluate(step);
    if (!Number.isFinite(trial.value + trial.slope)) {
      step = best.step + 0.1 * (step - best.step);
      continue;
    }
    const falls = trial.value <= start.value + step * wantedSlope;
    const isFlatter = Math.abs(trial.slope) <= -0.9 * start.slope;
    const isLongest = step === LBFGS.longestStep && trial.slope <= wantedSlope;
    if ((falls && (isFlatter || isLongest)) || isSpent() || step === 0) return trial;

    hasTurned ||= falls && trial.slope >= 0;
    const tilt = !(hasTurned || falls) && trial.value <= best.value ? wantedSlope : 0;
    const [old, fresh, far] = [best, trial, other].map(({ step, value, slope }) => ({
      step,
      value: value - step * tilt,
      slope: slope - tilt,
    }));
    step = nextStep(old, fresh, bracketed && far, low, high);
    if (!Number.isFinite(step)) step = (best.step + trial.step) / 2;
    if (fresh.value > old.value) [other, bracketed] = [trial, true];
    else if (fresh.slope * old.slope < 0) [best, other, bracketed] = [trial, best, true];
    else best = trial;

    if (bracketed) {
      [low, high] = [Math.min(best.step, other.step), Math.max(best.step, other.step)];
      if (high - low >= 0.66 * widths[0]) step = (low + high) / 2;
      widths = [widths[1], high - low];
    } else {
      [low, high] = [step + 1.1 * (step - best.step), step + 4 * (step - best.step)];
    }
    step = clamp(step, 0, LBFGS.longestStep);
    if (isSpent()) step = best.step;
  }
  return null;
}

// `far` is the bracket's other end, if there is a bracket.
function nextStep(best, trial, far, low, high) {
  const span = trial.step - best.step;
  const limit = span > 0 ? high : low;
  if (trial.value > best.value) {
    const cubic = cubicMinimum(best, trial).step;
    const chord = (trial.value - best.value) / span;
    const quadratic = best.step + (best.slope / (best.slope - chord) / 2) * span;
    const isNearer = Math.abs(cubic - best.step) < Math.abs(quadratic - best.step);
    return isNearer ? cubic : (cubic + quadratic) / 2;
  }
  const turns = trial.slope * best.slope < 0;
  if (!turns && Math.abs(trial.slope) >= Math.abs(best.slope)) {
    return far ? cubicMinimum(trial, far).step : limit;
  }
  const minimum = cubicMinimum(trial, best);
  const cubic =
    turns || (minimum.exists && (minimum.step - trial.step) * span > 0) ? minimum.step : limit;
  const secant = trial.step - (trial.slope / (trial.slope - best.slope)) * span;
  const [nearer, farther] = [cubic, secant].sort(
    (a, b) => Math.abs(a - trial.step) - Math.abs(b - trial.step),
  );
  if (turns) return farther;
  if (!far) return clamp(farther, low, high);
  const furthest = trial.step + 0.66 * (far.step - trial.step);
  return span > 0 ? Math.min(nearer, furthest) : Math.max(nearer, furthest);
}

// Where the cubic through two points has its local minimum, and whether it has one.
function cubicMinimum(a, b) {
  const span = b.step - a.step;
  const theta = (3 * (a.value - b.value)) / span + a.slope + b.slope;
  const size = Math.max(Math.abs(theta), Math.abs(a.slope), Math.abs(b.slope));
  const square = (theta / size) ** 2 - (a.slope / size) * (b.slope / size);
  const root = Math.sign(span) * size * Math.sqrt(Math.max(0, square));
  const step = a.step + (span * (root - a.slope + theta)) / (2 * root - a.slope + b.slope);
  return { step, exists: square > 0 };
}
