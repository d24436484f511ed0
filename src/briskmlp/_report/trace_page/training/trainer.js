// A run at one moment: its weights, its optimiser and its place in the rows. It takes the same
// steps as the estimator's `fit`.

class Trainer {
  constructor(run) {
    const { network, settings, x } = run;
    this.run = run;
    this.done = 0; // updates
    this.ending = null; // "diverged" or "converged", if no update can follow
    this.random = new RandomState(settings.seed);
    this.theta = network.glorot(this.random);
    this.first = new Float64Array(network.size);
    this.second = new Float64Array(network.size);
    this.order = range(x.length);
    this.point = null; // of L-BFGS
    this.evaluations = 0;
    this.applyEdits();
  }

  copy(run = this.run) {
    const { theta, first, second, random } = this;
    const own = { theta: theta.slice(), first: first.slice(), second: second.slice() };
    return Object.assign(Object.create(Trainer.prototype), this, own, {
      run,
      random: random.copy(),
    });
  }

  applyEdits() {
    for (const { done, index, value } of this.run.edits) {
      if (done !== this.done) continue;
      this.theta[index] = value;
      this.point = this.ending = null; // what L-BFGS knew was about other weights
    }
  }

  // Until `done` updates are made, or none can follow.
  *advanceTo(done) {
    while (this.done < done && !this.ending) {
      yield* this.step();
      this.applyEdits();
    }
  }

  // One update. Returns its {rows, loss, gradient, rate}, and for L-BFGS its `direction`.
  *step() {
    const { settings, batchSize, perEpoch } = this.run;
    if (settings.solver === "lbfgs") return yield* this.quasiNewtonStep();
    const [epoch, batch] = [Math.floor(this.done / perEpoch), this.done % perEpoch];
    if (batch === 0) this.order = this.random.shuffled(this.order);
    const rows = this.order.slice(batch * batchSize, (batch + 1) * batchSize);
    const rate = settings.learning_rate * (1 + epoch) ** -settings.decay;
    const { loss, gradient } = yield* this.run.objective(this.theta, rows);
    if (!Number.isFinite(loss)) this.ending = "diverged";
    else update(settings.solver, this.theta, gradient, this.first, this.second, ++this.done, rate);
    return { rows, loss, gradient, rate };
  }

  *quasiNewtonStep() {
    const { theta, order: rows } = this;
    const objective = (at) => {
      this.evaluations++;
      return this.run.objective(at, rows, LBFGS.ceiling);
    };
    const from = this.point ?? { theta, ...(yield* objective(theta)), pairs: [], isFirst: true };
    const { loss, gradient } = from;
    const to = Number.isFinite(loss) ? yield* iterate(objective, from) : null;
    if (!to) {
      this.ending = Number.isFinite(loss) ? "converged" : "diverged";
      return { rows, loss, gradient, rate: 0, direction: descent([], gradient) };
    }
    Object.assign(this, { point: to, theta: to.theta.slice(), done: this.done + 1 });
    const isLevel = loss - to.loss <= LBFGS.leastFall * Math.max(loss, to.loss, 1);
    if (isLevel || this.evaluations > LBFGS.mostEvaluations) this.ending = "converged";
    return { rows, loss, gradient, rate: to.rate, direction: to.direction };
  }
}
