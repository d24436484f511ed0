// The panel in which a weight is set by hand, at the moment of the run that is shown.

const editor = {
  dialog: byId("editor"),
  fields: byId("editor").querySelector("form").elements,
  index: 0, // in θ
  opener: null,
  isTyping: false, // then the field keeps the reader's text, such as "0." on the way to 0.5

  open(index, done) {
    Object.assign(this, { index, opener: document.activeElement, isTyping: false });
    this.dialog.show();
    session.goTo(done);
    this.fields.weight.focus({ preventScroll: true });
    this.fields.weight.select();
  },

  close() {
    this.dialog.close();
    this.opener?.focus({ preventScroll: true });
  },

  // Shows the weight at one of the session's moments, beside the same moment without edits.
  show({ run, done, theta, loss }, unedited) {
    if (!this.dialog.open) return;
    const { network } = run;
    const { fields } = this;
    this.index = Math.min(this.index, network.size - 1);
    const { layer, source, unit } = network.placeOf(this.index);
    const namesIn = (column) =>
      range(network.widths[column]).map((j) =>
        column && column < network.last ? `unit ${j + 1}` : unitName(run, column, j),
      );
    setOptions(
      fields.layer,
      range(network.last).map((l) => l + 1),
      layer,
    );
    setOptions(fields.source, [...namesIn(layer), "the bias"], source);
    setOptions(fields.unit, namesIn(layer + 1), unit);
    const value = Number.isFinite(theta[this.index]) ? theta[this.index] : 0;
    if (fields.weight.valueAsNumber !== value && !this.isTyping) {
      fields.weight.value = Number(value.toPrecision(4));
      if (document.activeElement === fields.weight) fields.weight.select(); // typing replaces it
    }
    fields.slider.value = value;
    byId("editor-title").textContent =
      `Edit a weight ${done ? `after update ${whole(done)}` : "before training"}`;
    const without = unedited ? ` Without edits it is ${format(unedited.loss)}.` : "";
    const next =
      done < run.total ? "Training goes on from here." : "Raise Epochs to train on from here.";
    byId("effect").textContent = `The mean loss here is ${format(loss)}.${without} ${next}`;
  },

  choose() {
    const { network } = session.run;
    const layer = Math.min(this.fields.layer.selectedIndex, network.last - 1);
    const source = Math.min(this.fields.source.selectedIndex, network.widths[layer]);
    const unit = Math.min(this.fields.unit.selectedIndex, network.widths[layer + 1] - 1);
    this.index = network.indexOf(layer, source, unit);
    session.pause();
  },
};

on(editor.dialog, "input", ({ target }) => {
  editor.isTyping = target === editor.fields.weight;
  if (target.matches("select")) editor.choose();
  else if (Number.isFinite(target.valueAsNumber)) session.edit(editor.index, target.valueAsNumber);
});
on(editor.fields.weight, "blur", () => (editor.isTyping = false));
on(document, "keydown", ({ key }) => key === "Escape" && editor.dialog.open && editor.close());
on(editor.dialog, "submit", (event) => {
  event.preventDefault();
  editor.close();
});

// In the stepper, an edit comes before the update that is shown.
on(document, "click", ({ target }) => {
  const chosen = target.closest("[data-weight]");
  if (!chosen) return;
  const isInStepper = chosen.closest("#step") && !session.isPlaying;
  editor.open(
    Number(chosen.dataset.weight || editor.index),
    isInStepper ? stepper.step.number - 1 : session.done,
  );
});
for (const button of document.querySelectorAll(".undo-edits"))
  on(button, "click", () => session.undoEdits());
