// A whole run. It keeps checkpoints, and reaches any other update by training on from one.

const WORK_IN_A_TURN = 100_000; // products; a job yields after so many
const CHECKPOINTS = { most: 140, least: 4, numbers: 1e7 };

function widthsOf(problem, { hidden, output_activation }) {
  const classes = problem.classes.length;
  const outputs = classes > 2 || output_activation === "softmax" ? classes : 1;
  return [problem.features.length, ...hidden, outputs];
}

class Run {
  // `points` are added rows, {x, y}. An edit {done, index, value} sets θ[index] after `done` updates.
  constructor({ problem, settings, points = [], edits = [] }) {
    Object.assign(this, { problem, settings, points, edits });
    this.x = [...problem.x, ...points.map((point) => point.x)];
    this.y = [...problem.y, ...points.map((point) => point.y)];
    this.network = new Network(
      widthsOf(problem, settings),
      settings.activation,
      settings.output_activation,
    );
    this.isFullBatch = settings.solver === "lbfgs";
    this.batchSize = Math.min(this.isFullBatch ? Infinity : settings.batch_size, this.x.length);
    this.perEpoch = Math.ceil(this.x.length / this.batchSize);
    this.scale = settings.loss === "squared_error" ? 2 : 1; // the textbook's loss over the estimator's
    this.total = settings.epochs * this.perEpoch; // updates; fewer if it ends early
    this.ending = null; // then "complete", "converged" or "diverged"
    this.checkpoints = []; // {done, trainer}, and what `score` gives
    this.repeatsUntil = null; // the update after which rounding shows in the loss, if it does
    this.trial = null; // {rate, loss} of the same run at a lower rate, once that is tried
    this.latest = null; // the trainer that `seek` gave last
    this.target = new Float64Array(this.network.widths.at(-1));
    this.work = 0;
  }

  // The same run with one more edit. What came before the edit is not computed again.
  edited(edit) {
    const others = this.edits.filter(
      ({ done, index }) => done !== edit.done || index !== edit.index,
    );
    const run = new Run({ ...this, edits: [...others, edit] });
    run.checkpoints = this.checkpoints
      .filter(({ done }) => done < edit.done)
      .map((checkpoint) => ({ ...checkpoint, trainer: checkpoint.trainer.copy(run) }));
    return run;
  }

  // This run's updates by the epoch that `other` reaches in `done`; its end if that one has ended.
  sameEpochAs(other, done) {
    return done >= other.total ? Infinity : Math.round((done / other.perEpoch) * this.perEpoch);
  }

  rowName(row) {
    const { rowNumbers } = this.problem;
    return row < rowNumbers.length
      ? `row ${rowNumbers[row]}`
      : `point ${row - rowNumbers.length + 1}`;
  }

  // y as the outputs should be: a number, 0 or 1, or one-of-Q.
  targetOf(row) {
    if (this.target.length === 1) this.target[0] = this.y[row];
    else this.target.fill(0)[this.y[row]] = 1;
    return this.target;
  }

  // Counts one example's work, and says whether the job's turn is over.
  isTimeToYield() {
    this.work += this.network.size + 100;
    if (this.work < WORK_IN_A_TURN) return false;
    this.work = 0;
    return true;
  }

  // The mean loss of some rows, and its gradient.
  *objective(theta, rows, ceiling) {
    const { network } = this;
    const gradient = new Float64Array(network.size);
    let loss = 0;
    for (const row of rows) {
      network.forward(theta, this.x[row]);
      loss += network.loss(this.settings.loss, this.targetOf(row), ceiling);
      network.backward(theta, gradient);
      if (this.isTimeToYield()) yield;
    }
    for (let i = 0; i < gradient.length; i++) gradient[i] /= rows.length;
    return { loss: loss / rows.length, gradient };
  }

  // The textbook's mean loss over all rows, each row's prediction, and how many get their class.
  // `dead` lists the {column, unit} of each ReLU that is 0 for every row.
  *score(theta) {
    const { network } = this;
    const predictions = new Float32Array(this.x.length); // a class's index, or a number
    const relus = network.activation === "relu" ? network.widths.slice(1, -1) : [];
    const isActive = relus.map((units) => new Uint8Array(units));
    let loss = 0;
    for (let row = 0; row < this.x.length; row++) {
      network.forward(theta, this.x[row]);
      loss += network.loss(this.settings.loss, this.targetOf(row));
      predictions[row] = this.decide(network.a[network.last]);
      isActive.forEach((flags, l) => network.h[l + 1].forEach((h, j) => (flags[j] |= h !== 0)));
      if (this.isTimeToYield()) yield;
    }
    return {
      loss: (this.scale * loss) / this.x.length,
      predictions,
      correct: this.y.filter((y, row) => y === predictions[row]).length,
      dead: isActive.flatMap((flags, l) =>
        range(flags.length)
          .filter((unit) => !flags[unit])
          .map((unit) => ({ column: l + 1, unit })),
      ),
    };
  }

  // The prediction that the scores z stand for; NaN if they overflowed.
  decide(z) {
    if (z.some(Number.isNaN)) return NaN;
    if (!this.problem.classes.length) return z[0];
    return z.length === 1 ? Number(z[0] >= 0) : z.indexOf(Math.max(...z));
  }

  // Where checkpoints are due: closest in the early updates, where most changes.
  plan() {
    const stored = this.network.size * (this.isFullBatch ? 2 * LBFGS.pairs + 6 : 3);
    const count = clamp(
      Math.floor(CHECKPOINTS.numbers / stored),
      CHECKPOINTS.least,
      CHECKPOINTS.most,
    );
    const spread = range(count + 1).map((i) => {
      const done = Math.ceil(this.total * (i / count) ** 2);
      return done > 5 * this.perEpoch ? Math.round(done / this.perEpoch) * this.perEpoch : done;
    });
    const edited = this.edits.map(({ done }) => done).filter((done) => done <= this.total);
    return [...new Set([...spread, ...edited])].sort((a, b) => a - b);
  }

  *train() {
    const trainer = this.checkpoints.at(-1)?.trainer.copy() ?? new Trainer(this);
    const isNew = (done) => done > (this.checkpoints.at(-1)?.done ?? -1);
    for (const done of this.plan().filter(isNew)) {
      yield* trainer.advanceTo(done);
      if (!isNew(trainer.done)) break;
      const score = yield* this.score(trainer.theta);
      this.checkpoints.push({ done: trainer.done, ...score, trainer: trainer.copy() });
    }
    this.total = trainer.done;
    this.ending = Number.isFinite(this.checkpoints.at(-1).loss)
      ? (trainer.ending ?? "complete")
      : "diverged";
  }

  // Trains again at another rate, and keeps the loss at which that ends as `trial`.
  *tryRate(rate) {
    const other = new Run({ ...this, settings: { ...this.settings, learning_rate: rate } });
    const trainer = new Trainer(other);
    yield* trainer.advanceTo(other.total);
    this.trial = { rate, loss: (yield* other.score(trainer.theta)).loss };
  }

  // Trains again from weights that differ by rounding. Where the two part, so may the estimator's.
  *testRepeatability() {
    const shadow = new Trainer(this);
    shadow.theta = shadow.theta.map((value, i) => value * (1 + (i % 2 ? 1e-14 : -1e-14)));
    let agreed = 0;
    for (const { done, loss } of this.checkpoints) {
      yield* shadow.advanceTo(done);
      const other = yield* this.score(shadow.theta);
      if (Math.abs(other.loss - loss) > 1e-4 * loss) return (this.repeatsUntil = agreed);
      agreed = done;
    }
  }

  // The run after `done` updates, or at its end if that comes first. Copy it before it trains on.
  *seek(done) {
    while (!this.ending && !(this.checkpoints.at(-1)?.done >= done)) yield;
    done = Math.min(done, this.total);
    const nearest = this.checkpoints.findLast((checkpoint) => checkpoint.done <= done).trainer;
    const isNearer = this.latest?.done > nearest.done && this.latest.done <= done;
    const trainer = (isNearer ? this.latest : nearest).copy();
    yield* trainer.advanceTo(done);
    return (this.latest = trainer);
  }

  // The last update that can be looked at. One that overflowed was not made, but is worth seeing.
  get lastUpdate() {
    return Math.max(1, this.total + (this.ending === "diverged"));
  }
}
