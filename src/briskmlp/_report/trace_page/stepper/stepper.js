// Moving through the frames of an update, and from one update to the next.

// Ever tighter ways to write a frame. The first that fits its card is used.
const ROOMS = [
  { size: 1.35 },
  { size: 1.15 },
  { size: 1 },
  { units: 8, examples: 8, lines: 9 },
  ...[7, 6, 5, 4, 3, 2, 1].map((lines) => ({ units: 8, examples: 8, lines })),
  ...[8, 4, 3, 2].flatMap((examples) =>
    [8, 6, 5, 4, 3, 2].map((units) => ({ units, examples, lines: 1, digits: 3 })),
  ),
].map((room) => ({ size: 1, units: 16, examples: 16, lines: 17, digits: 4, ...room }));

const stepper = {
  step: null,
  frames: [],
  position: 0, // of the frame; -1 stands for the last, until the step comes
  example: 0,
  asMatrix: false,
  starts: {}, // of each axis that the reader has turned

  // Shows an update, at the same frame as before, or at the like frame of another network.
  show(step) {
    const isLast = this.position < 0;
    if (step.run !== this.step?.run) this.reframe(step.run);
    if (isLast || this.position >= this.frames.length) this.position = this.frames.length - 1;
    if (step.number !== this.step?.number) byId("update").value = step.number;
    this.step = step;
    this.example = Math.min(this.example, step.rows.length - 1);
    setOptions(
      byId("example"),
      step.rows.map((row) => step.run.rowName(row)),
      this.example,
    );
    byId("example").closest("label").hidden = step.run.batchSize === 1;
    byId("update").max = step.run.lastUpdate;
    this.draw();
  },

  // Shows the next update that comes at this place, whatever was shown before.
  restore(place) {
    Object.assign(this, { step: null, frames: [], ...place });
  },

  reframe(run) {
    const old = this.frames[this.position];
    this.frames = framesOf(run, this.asMatrix);
    if (!old) return;
    const keys = ["phase", "layer", "kind", "unit", "isBias", "line"];
    const likeness = (frame) =>
      [...keys.map((key) => frame[key] === old[key]), false].indexOf(false);
    const likenesses = this.frames.map(likeness);
    this.position = likenesses.indexOf(likenesses.reduce((a, b) => Math.max(a, b)));
  },

  draw() {
    const { step, frames, position } = this;
    const frame = frames[position];
    if (!frame) return;
    byId("step").classList.toggle("as-matrix", this.asMatrix);
    [byId("heading").textContent, byId("explanation").textContent] = wordsFor(this, frame);
    const chosen = { phase: frame.phase, notation: this.asMatrix ? "matrix" : "unit" };
    for (const [key, value] of Object.entries(chosen)) {
      for (const button of document.querySelectorAll(`[data-${key}]`)) {
        button.setAttribute("aria-pressed", button.dataset[key] === value);
      }
    }
    // Not `disabled`, which would drop the keyboard's focus.
    byId("back").setAttribute("aria-disabled", position === 0 && step.number === 1);
    byId("next").setAttribute(
      "aria-disabled",
      position === frames.length - 1 && step.number >= step.run.lastUpdate,
    );
    byId("position").value = position / (frames.length - 1);
    this.fitFormulas(frame);
    drawNetwork(byId("network"), this, frame);
    address.save();
  },

  fitFormulas(frame) {
    const [card, formulas] = [byId("working"), byId("formulas")];
    let tried;
    for (const room of ROOMS) {
      const { html, templates } = formulasFor({ ...this, room }, frame);
      if (room.size + html === tried) continue;
      tried = room.size + html;
      formulas.style.fontSize = `${room.size}rem`;
      formulas.innerHTML = html;
      for (const row of formulas.querySelectorAll(".numbers")) roundTruly(row, room.digits);
      byId("definitions").textContent = definitionsOf(templates, this);
      if (card.scrollHeight <= card.clientHeight && formulas.scrollWidth <= formulas.clientWidth)
        break;
    }
    card.scrollTop = 0;
  },

  // Applies the reader's choice, and pauses a run that is playing.
  change(changes) {
    if (!this.step) return;
    const wasMatrix = this.asMatrix;
    const isBehind = session.isPlaying || session.run !== this.step.run;
    Object.assign(this, changes);
    if (this.asMatrix !== wasMatrix) this.reframe(this.step.run);
    if (isBehind) session.pause();
    else this.draw();
    byId("step").scrollIntoView({ block: "nearest" });
  },

  // Moves by one frame, or to the start of a phase.
  move(direction, byPhase) {
    const { frames, step } = this;
    if (!step || this.position < 0) return;
    const startsPhase = (at) => frames[at]?.phase !== frames[at - 1]?.phase;
    let position = this.position + direction;
    while (byPhase && frames[position] && !startsPhase(position)) position += direction;
    if (frames[position] || session.isPlaying)
      return this.change({ position: clamp(position, 0, frames.length - 1) });
    const number = step.number + direction;
    if (number < 1 || number > step.run.lastUpdate) return;
    this.position = direction > 0 ? 0 : -1;
    session.goTo(number - 1);
  },
};

on(byId("back"), "click", () => stepper.move(-1));
on(byId("next"), "click", () => stepper.move(1));
for (const button of byId("phases").children) {
  const isOwn = (frame) => frame.phase === button.dataset.phase;
  on(button, "click", () => stepper.change({ position: stepper.frames.findIndex(isOwn) }));
}
for (const button of byId("notations").children)
  on(button, "click", () => stepper.change({ asMatrix: button.dataset.notation === "matrix" }));
on(byId("update"), "change", ({ target }) => {
  target.value = clamp(Math.round(target.valueAsNumber) || 1, 1, session.run.lastUpdate);
  session.goTo(target.valueAsNumber - 1);
});
on(byId("example"), "change", ({ target }) =>
  stepper.change({
    example: target.selectedIndex,
    starts: { ...stepper.starts, batch: undefined },
  }),
);
on(byId("formulas"), "click", ({ target }) => {
  const { axis, start } = target.closest(".turn")?.dataset ?? {};
  if (!axis) return;
  stepper.change({ starts: { ...stepper.starts, [axis]: Number(start) } });
  [...byId("formulas").querySelectorAll(`[data-axis="${axis}"]`)]
    .at(-1)
    ?.focus({ preventScroll: true });
});

on(document, "keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, pre"))
    return;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (direction) {
    event.preventDefault();
    stepper.move(direction, event.shiftKey);
  }
  if (event.key.toLowerCase() === "n") stepper.change({ asMatrix: !stepper.asMatrix });
  if (event.key.toLowerCase() === "p") byId("play").click();
});
