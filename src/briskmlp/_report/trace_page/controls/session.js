// The page's state: the run, the moment of it that is shown, and the runs it is compared with.
// Every control changes this, and `refresh` then draws it.

const FRAME_MILLISECONDS = 35;
const prefersStillness = matchMedia("(prefers-reduced-motion: reduce)");

const session = {
  run: null,
  unedited: null, // the same run without the reader's edits
  pinned: null,
  kept: new Map(), // for each problem that the reader has left, its set-up then
  editsByShape: new Map(), // an edit suits one shape of network, and comes back with it
  done: 0, // updates made at the moment that is asked for
  now: null, // the moment that is drawn: {run, done, theta}, and what `Run.score` gives
  fitPlot: null,
  isPlaying: false,
  playTimer: null,

  // Takes up a state that an address holds.
  restore({ setUp, pinned, kept, done, place }) {
    for (const { problem, plotted } of [...kept, setUp]) problem.plotted = [...plotted];
    this.run = null;
    this.pinned = pinned && new Run(pinned);
    this.kept = new Map(kept.map((each) => [each.problem, each]));
    this.editsByShape.clear();
    stepper.restore(place);
    this.start(setUp);
    this.goTo(done);
  },

  // Begins to train a set-up, and the same without its edits.
  start(setUp) {
    const unedited = new Run({ ...setUp, edits: [] });
    this.kept.delete(setUp.problem);
    this.setRun(setUp.edits.length ? new Run(setUp) : unedited, unedited);
  },

  setRun(run, unedited = run) {
    if (run.problem !== this.run?.problem) showProblem(run.problem);
    Object.assign(this, { run, unedited });
    // A job belongs to its run, and ends when the page no longer shows that.
    const shown = [run, unedited, this.pinned].filter(Boolean);
    for (const key of jobs.running.keys()) {
      if (key instanceof Run && !shown.includes(key)) jobs.running.delete(key);
    }
    for (const each of shown) {
      if (!each.ending && !jobs.running.has(each)) jobs.start(each, this.training(each));
    }
    setText(byId("pin"), this.pinned ? "Pin this run instead" : "Pin this run");
    showSettings(run);
    showPoints(run);
    for (const button of document.querySelectorAll(".undo-edits")) {
      button.hidden = !run.edits.length;
      setText(button, `Undo ${counted(run.edits.length, "edit")}`);
    }
    this.showOutcome();
  },

  *training(run) {
    let drawn = performance.now();
    for (const _ of run.train()) {
      if (performance.now() - drawn > 300) {
        this.showOutcome();
        drawn = performance.now();
      }
      yield;
    }
    this.showOutcome();
    if (run.edits.length) return;
    const { problem, settings } = run;
    if (
      !run.isFullBatch &&
      settings.learning_rate > defaultsOf(problem, settings.solver).learning_rate
    ) {
      yield* run.tryRate(lowerRate(run));
      this.showOutcome();
    }
    yield* run.testRepeatability();
    this.showOutcome();
  },

  // Trains again with another problem, settings or points. The new run plays if `plays` or if this
  // one did, and is otherwise shown at the same epoch.
  retrain(changes, plays) {
    const { run, done } = this;
    const { problem, settings, points, edits } = run;
    const next = { problem, settings, points, edits, ...changes };
    const shapeOf = (each) => `${each.problem.key} ${widthsOf(each.problem, each.settings)}`;
    this.editsByShape.set(shapeOf(run), edits);
    if (next.problem !== problem) this.kept.set(problem, { problem, settings, points, edits });
    else next.edits = this.editsByShape.get(shapeOf(next)) ?? [];
    this.start(next);
    if (plays || this.isPlaying) this.replay();
    else this.goTo(this.run.sameEpochAs(run, done));
  },

  replay() {
    if (prefersStillness.matches) return this.goTo(Infinity);
    this.done = 0;
    this.play();
  },

  edit(index, value) {
    this.done = Math.min(this.done, this.run.total);
    this.setRun(this.run.edited({ done: this.done, index, value }), this.unedited);
    this.pause();
  },

  undoEdits() {
    this.setRun(this.unedited);
    this.pause();
  },

  pin(run) {
    this.pinned = run;
    this.setRun(this.run, this.unedited);
    this.refresh();
  },

  goTo(done) {
    this.done = done;
    this.pause();
  },

  pause() {
    this.isPlaying = false;
    this.refresh();
  },

  play() {
    if (this.done >= this.run.total) this.done = 0;
    this.isPlaying = true;
    this.refresh();
  },

  // Goes to the next checkpoint, once training has reached one.
  playOn() {
    const next = this.run.checkpoints.find(({ done }) => done > this.done);
    if (!next && this.run.ending) return this.pause();
    if (!next) return (this.playTimer = setTimeout(() => this.playOn(), FRAME_MILLISECONDS));
    this.done = next.done;
    this.refresh();
  },

  refresh() {
    clearTimeout(this.playTimer);
    setText(byId("play"), this.isPlaying ? "Pause" : "Play");
    byId("step").classList.toggle("playing", this.isPlaying);
    jobs.start("drawing", this.drawing());
    address.save();
  },

  *momentOf(run, done) {
    const trainer = yield* run.seek(done);
    const score =
      run.checkpoints.find((checkpoint) => checkpoint.done === trainer.done) ??
      (yield* run.score(trainer.theta));
    return { ...score, run, done: trainer.done, theta: trainer.theta };
  },

  // The job that draws the page. All is computed first and then drawn at once,
  // so that the parts of the page agree.
  *drawing() {
    const started = performance.now();
    const { run, pinned, unedited, isPlaying } = this;
    const now = yield* this.momentOf(run, this.done);
    const survey = yield* surveyOf(now);
    const pinnedSurvey =
      pinned && (yield* surveyOf(yield* this.momentOf(pinned, pinned.sameEpochAs(run, now.done))));
    const without =
      editor.dialog.open && unedited !== run && (yield* this.momentOf(unedited, now.done));
    const step =
      !isPlaying && (yield* recordStep(yield* run.seek(Math.min(now.done, run.lastUpdate - 1))));

    Object.assign(this, { now, done: now.done });
    this.showPlots(survey, pinnedSurvey);
    this.showOutcome();
    showWeights(now);
    editor.show(now, without);
    if (step) stepper.show(step);
    const rest = FRAME_MILLISECONDS - (performance.now() - started);
    if (isPlaying) this.playTimer = setTimeout(() => this.playOn(), rest);
  },

  showPlots(survey, pinnedSurvey) {
    const { run, pinned, now } = this;
    const { problem } = run;
    const [title, drawDetail] = problem.hasUnplotted
      ? ["Prediction against target", drawAgreement]
      : ["Each unit's contribution", run.network.last > 1 && drawContributions];
    byId("pinned").hidden = !pinned;
    byId("detail").hidden = problem.classes.length > 0 || !drawDetail || Boolean(pinned);
    byId("detail-title").textContent = title;
    byId("fit-title").textContent = pinned ? "This run" : fitTitle(problem);
    this.fitPlot = drawFit(byId("fit"), survey);
    markPlace(this.fitPlot, problem);
    drawOverview(byId("overview"), survey);
    if (!byId("detail").hidden) drawDetail(byId("detail"), survey);
    if (pinned) {
      for (const [plot, moment, other] of [
        [this.fitPlot, now, pinned],
        [drawFit(byId("pinned"), pinnedSurvey), pinnedSurvey, run],
      ]) {
        addNote(plot, momentText(moment));
        addNote(
          plot,
          differences(moment.run, other) || "Change a setting to compare.",
          "differences",
        );
      }
    }
    byId("progress").textContent = momentText(now);
    byId("moment").setAttribute("aria-valuetext", momentText(now));
  },

  // Draws what changes as training gets further, though the moment shown does not.
  showOutcome() {
    const { run, pinned, unedited, now } = this;
    showVerdict(run);
    showRepeat(unedited, run.edits);
    byId("updates").textContent = `of ${whole(run.lastUpdate)}`;
    if (now?.run !== run) return;
    byId("moment").max = run.checkpoints.length - 1;
    byId("moment").value = run.checkpoints.findLastIndex(({ done }) => done <= this.done);
    const others = [
      { run: pinned, name: "pinned", colour: colourOf(5) },
      { run: unedited, name: "without edits", colour: theme.muted },
    ];
    drawLoss(
      byId("loss"),
      now,
      others.filter((other) => other.run && other.run !== run),
    );
  },
};

on(byId("play"), "click", () => (session.isPlaying ? session.pause() : session.play()));
on(byId("to-start"), "click", () => session.goTo(0));
on(byId("to-end"), "click", () => session.goTo(Infinity));
on(byId("one-update"), "click", () => session.goTo(session.done + 1));
on(byId("one-epoch"), "click", () => session.goTo(session.done + session.run.perEpoch));
on(byId("moment"), "input", ({ target }) =>
  session.goTo(session.run.checkpoints[target.value]?.done ?? 0),
);
on(byId("pin"), "click", () => session.pin(session.run));
on(byId("unpin"), "click", () => {
  session.pin(null);
  byId("pin").focus();
});

theme.read();
address.load();
// The section's size follows the window's and the text's, and not what is drawn in it.
new ResizeObserver(() => session.refresh()).observe(byId("step"));
for (const query of THEME_QUERIES) {
  on(query, "change", () => {
    theme.read();
    session.refresh();
  });
}
