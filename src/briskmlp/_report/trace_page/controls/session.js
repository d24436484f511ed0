// The page's state: the run, the moment of it that is shown, and the runs it is compared with.
// Every control changes this, and `refresh` then draws it.

const FRAME_MILLISECONDS = 35;
const prefersStillness = matchMedia("(prefers-reduced-motion: reduce)");

const session = {
  run: null,
  unedited: null, // the same run without the reader's edits
  pinned: null,
  done: 0, // updates made at the moment that is asked for
  now: null, // the moment that is drawn: {run, done, theta, loss, correct}
  fitPlot: null,
  isPlaying: false,
  playTimer: null,

  setRun(run, unedited = run) {
    if (run.problem !== this.run?.problem) showProblem(run.problem);
    Object.assign(this, { run, unedited });
    // A job belongs to its run, and ends when the page no longer shows that.
    for (const key of jobs.running.keys()) {
      if (key instanceof Run && ![run, unedited, this.pinned].includes(key))
        jobs.running.delete(key);
    }
    for (const each of [run, unedited]) {
      if (!each.ending && !jobs.running.has(each)) jobs.start(each, this.training(each));
    }
    showSettings(run);
    showPoints(run);
    for (const button of document.querySelectorAll(".undo-edits")) {
      Object.assign(button, {
        hidden: !run.edits.length,
        textContent: `Undo ${counted(run.edits.length, "edit")}`,
      });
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
    yield* run.testRepeatability();
    this.showOutcome();
  },

  // With another problem, settings or points. Edits stay while the network keeps its shape.
  rebuild(changes) {
    const { run } = this;
    const isSameProblem = (changes.problem ?? run.problem) === run.problem;
    const unedited = new Run({
      ...run,
      points: isSameProblem ? run.points : [],
      ...changes,
      edits: [],
    });
    const keepsShape = isSameProblem && isSame(unedited.network.widths, run.network.widths);
    const edits = keepsShape ? run.edits.filter(({ done }) => done <= unedited.total) : [];
    this.setRun(edits.length ? new Run({ ...unedited, edits }) : unedited, unedited);
  },

  retrain(changes) {
    this.rebuild(changes);
    if (prefersStillness.matches) return this.goTo(Infinity);
    this.done = 0;
    this.play();
  },

  // The network learns again with these points, as far as the same epoch.
  setPoints(points) {
    const { run, done } = this;
    if (done === 0 || this.isPlaying) return this.retrain({ points });
    this.rebuild({ points });
    this.goTo(done >= run.total ? Infinity : Math.round((done / run.perEpoch) * this.run.perEpoch));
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
    byId("pin").textContent = run ? "Pin this run instead" : "Pin this run";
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

  // To the next checkpoint, once training has reached one.
  playOn() {
    const next = this.run.checkpoints.find(({ done }) => done > this.done);
    if (!next && this.run.ending) return this.pause();
    if (!next) return (this.playTimer = setTimeout(() => this.playOn(), FRAME_MILLISECONDS));
    this.done = next.done;
    this.refresh();
  },

  refresh() {
    clearTimeout(this.playTimer);
    byId("play").textContent = this.isPlaying ? "Pause" : "Play";
    byId("step").classList.toggle("playing", this.isPlaying);
    jobs.start("drawing", this.drawing());
  },

  *momentOf(run, done) {
    const trainer = yield* run.seek(done);
    const { loss, correct } =
      run.checkpoints.find((checkpoint) => checkpoint.done === trainer.done) ??
      (yield* run.score(trainer.theta));
    return { run, done: trainer.done, theta: trainer.theta, loss, correct };
  },

  // All is computed first and then drawn at once, so that the parts of the page agree.
  *drawing() {
    const started = performance.now();
    const { run, pinned, unedited, isPlaying } = this;
    const now = yield* this.momentOf(run, this.done);
    const survey = yield* surveyOf(now);
    // The pinned run is shown at the same epoch, and at its end when this one has ended.
    const alike = () =>
      now.done >= run.total ? Infinity : Math.round((now.done / run.perEpoch) * pinned.perEpoch);
    const then = pinned && (yield* this.momentOf(pinned, alike()));
    const pinnedSurvey = pinned && (yield* surveyOf(then));
    const without =
      editor.dialog.open && unedited !== run && (yield* this.momentOf(unedited, now.done));
    const step =
      !isPlaying && (yield* recordStep(yield* run.seek(Math.min(now.done, run.lastUpdate - 1))));

    Object.assign(this, { now, done: now.done });
    this.showPlots(survey, then, pinnedSurvey);
    this.showOutcome();
    showWeights(now);
    editor.show(now, without);
    if (step) stepper.show(step);
    const rest = FRAME_MILLISECONDS - (performance.now() - started);
    if (isPlaying) this.playTimer = setTimeout(() => this.playOn(), rest);
  },

  showPlots(survey, then, pinnedSurvey) {
    const { run, pinned, now } = this;
    const classifies = run.problem.classes.length > 0;
    byId("pinned").hidden = !pinned;
    byId("shares").hidden = classifies || run.network.last === 1 || Boolean(pinned);
    byId("fit-title").textContent = pinned
      ? "This run"
      : classifies
        ? "Decision boundary"
        : "Fitted curve";
    this.fitPlot = drawFit(byId("fit"), survey);
    drawOverview(byId("overview"), survey);
    if (!byId("shares").hidden) drawContributions(byId("shares"), survey);
    if (pinned) {
      const pinnedPlot = drawFit(byId("pinned"), pinnedSurvey);
      for (const [plot, moment, other] of [
        [this.fitPlot, now, pinned],
        [pinnedPlot, then, run],
      ]) {
        plot.caption.lastChild.textContent = momentText(moment);
        addNote(plot, differences(moment.run, other) || "Change a setting to compare.");
        plot.caption.lastChild.className = "differences";
      }
    }
    byId("progress").textContent = momentText(now);
    byId("moment").setAttribute("aria-valuetext", momentText(now));
  },

  // What changes as training gets further, though the moment shown does not.
  showOutcome() {
    const { run, pinned, unedited, now } = this;
    showVerdict(run);
    showRepeat(unedited, run.edits);
    byId("updates").textContent = `of ${whole(run.lastUpdate)}`;
    if (now?.run !== run) return;
    byId("moment").max = run.checkpoints.length - 1;
    byId("moment").value = run.checkpoints.findLastIndex(({ done }) => done <= this.done);
    const others = [
      { run: pinned, name: "pinned", colour: PALETTE[5] },
      { run: unedited, name: "without edits", colour: "#66727f" },
    ];
    drawLoss(
      byId("loss"),
      now,
      others.filter((other) => other.run && other.run !== run),
    );
  },
};

byId("play").onclick = () => (session.isPlaying ? session.pause() : session.play());
byId("to-start").onclick = () => session.goTo(0);
byId("to-end").onclick = () => session.goTo(Infinity);
byId("one-update").onclick = () => session.goTo(session.done + 1);
byId("one-epoch").onclick = () => session.goTo(session.done + session.run.perEpoch);
byId("moment").oninput = ({ target }) =>
  session.goTo(session.run.checkpoints[target.value]?.done ?? 0);
byId("pin").onclick = () => session.pin(session.run);
byId("unpin").onclick = () => {
  session.pin(null);
  byId("pin").focus();
};
for (const link of document.querySelectorAll("a[href='#step']"))
  link.onclick = () => session.pause();
window.addEventListener("resize", () => session.refresh());

session.setRun(new Run({ ...content.start, problem: PROBLEMS[content.start.problem] }));
session.goTo(content.start.update - 1);
