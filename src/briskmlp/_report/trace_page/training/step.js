// Every number of one update, in the textbook's form, as `briskmlp.trace` gives them in Python.

// The update that `trainer` would make next.
function* recordStep(trainer) {
  const { run } = trainer;
  const { network, settings, scale } = run;
  const next = trainer.copy();
  const { rows, gradient, rate, direction } = yield* next.step();
  const times = (factor, vector) => vector.map((value) => factor * value);

  // A gradient times c gives Adam the same step, with m, √s and ε times c. Other rules need η / c.
  const stateOf = ({ theta, first, second }) => ({
    θ: theta,
    ...(settings.solver === "adam" && { m: times(scale, first), s: times(scale ** 2, second) }),
    ...(["momentum", "nesterov"].includes(settings.solver) && { u: first }),
  });
  const constants = {
    η: ["adam", "lbfgs"].includes(settings.solver) ? rate : rate / scale,
    t: trainer.done + 1,
    n: rows.length,
    c: HUBER_THRESHOLD,
    μ: MOMENTUM,
    "β₁": ADAM.beta1,
    "β₂": ADAM.beta2,
    ε: scale * ADAM.epsilon,
  };

  const losses = [];
  for (const row of rows) {
    network.forward(trainer.theta, run.x[row]);
    losses.push(scale * network.loss(settings.loss, run.targetOf(row)));
    if (run.isTimeToYield()) yield;
  }
  const sum = total(losses);

  // The values at each unit, as [column][unit], for the few examples that are looked at.
  const examples = new Map();
  function example(i) {
    if (!examples.has(i)) {
      const y = run.targetOf(rows[i]).slice();
      network.forward(trainer.theta, run.x[rows[i]]);
      network.loss(settings.loss, y);
      network.backward(trainer.theta, new Float64Array(network.size));
      const [a, h, slopes] = [network.a, network.h, network.slopes].map((v) => structuredClone(v));
      const e = network.e.map((errors) => times(scale, errors));
      examples.set(i, { a, h, slopes, e, y: { [network.last]: y } });
    }
    return examples.get(i);
  }

  return {
    run,
    number: constants.t,
    overflows: !Number.isFinite(sum),
    rows,
    example,
    losses,
    mean: sum / rows.length,
    constants,
    gradient: times(scale, gradient),
    direction,
    before: stateOf(trainer),
    after: stateOf(next),
  };
}
