// Choosing the plotted inputs, and adding a point among them by a click, a tap or its numbers.

const pointForm = byId("point");
const plottedMenus = [byId("across"), byId("up")];
const LARGEST_VALUE = 1e6; // of an added point, as the network sees it
let isPlaceMarked = false; // a tap has chosen a place, which is not added yet

// {field, column} for each number of a point. The second is another input, or a regression's target.
function pointFields(problem) {
  const { first, second } = pointForm.elements;
  const places = [...problem.plotted, ...(problem.classes.length ? [] : [problem.features.length])];
  return places.map((place, i) => ({
    field: [first, second][i],
    column: columnOf(problem, place),
  }));
}

// The network's value for a field, which holds the file's units, or a date in milliseconds.
const readField = ({ field, column }) =>
  Number(column.scaled(field.valueAsNumber / (column.isDate ? 1000 : 1)).toPrecision(8));

// Fills a field with the roundest number within `leeway` of the network's `value`.
function fillField({ field, column }, value, leeway) {
  const round = roundestIn(column.unscaled(value - leeway), column.unscaled(value + leeway));
  field.valueAsNumber = column.isDate ? 60_000 * Math.round(round / 60) : round;
}

function showProblem(problem) {
  const { features, plotted, classes, means, hasUnplotted } = problem;
  const { kind, second } = pointForm.elements;
  byId("plotted").hidden = byId("unplotted").hidden = !hasUnplotted;
  plottedMenus.forEach((menu, axis) => {
    menu.closest("label").hidden = axis >= plotted.length;
    setOptions(menu, features, plotted[axis] ?? 0);
  });
  const fields = pointFields(problem);
  fields.forEach(({ field, column }, i) => {
    const [min, max] = [-LARGEST_VALUE, LARGEST_VALUE].map((end) => column.unscaled(end) || "");
    const type = !column.isDate ? "number" : column.hasTime ? "datetime-local" : "date";
    Object.assign(field, { type, min, max });
    field.previousElementSibling.textContent = column.name;
    fillField({ field, column }, means[plotted[i]] ?? 0, 0.05);
  });
  second.closest("label").hidden = second.disabled = fields.length < 2;
  kind.closest("label").hidden = !classes.length;
  setOptions(kind, classes, kind.selectedIndex);
  byId("title").textContent = problem.title;
  byId("notes").textContent = problem.notes.join(" ");
  isPlaceMarked = false;
}

function showPoints({ points }) {
  byId("remove-points").hidden = !points.length;
  setText(byId("remove-points"), `Remove ${counted(points.length, "point")}`);
  byId("add-point").disabled = points.length >= limits.points.most;
}

// Draws crosshairs where the fields would put a point.
function markPlace({ svg, x, y, left, top, width, height }, problem) {
  if (!isPlaceMarked) return;
  const [across, up] = pointFields(problem).map(readField);
  const level = Number.isFinite(up) ? `M${left},${y(up)}h${width}` : "";
  if (Number.isFinite(across))
    draw(svg, "path", { d: `M${x(across)},${top}v${height}${level}`, class: "crosshairs" });
}

on(pointForm, "submit", (event) => {
  event.preventDefault();
  const { problem, points } = session.run;
  if (points.length >= limits.points.most) return;
  const [x, values] = [[...problem.means], pointFields(problem).map(readField)];
  problem.plotted.forEach((feature, axis) => (x[feature] = values[axis]));
  const y = problem.classes.length ? pointForm.elements.kind.selectedIndex : values.at(-1);
  isPlaceMarked = false;
  session.retrain({ points: [...points, { x, y }] }, session.done === 0);
});
on(byId("remove-points"), "click", () => {
  session.retrain({ points: [] }, false);
  byId("add-point").focus({ preventScroll: true });
});

// A finger touches the plot to scroll, too. So a tap only fills in the fields, and changes no run.
let isTap = false;
on(byId("fit"), "pointerdown", ({ pointerType }) => (isTap = pointerType !== "mouse"));
on(byId("fit"), "click", ({ target, clientX, clientY }) => {
  if (!target.matches(".area")) return;
  const { across, up } = session.fitPlot;
  const box = target.getBoundingClientRect();
  const shares = [(clientX - box.left) / box.width, (box.bottom - clientY) / box.height];
  pointFields(session.run.problem).forEach((each, axis) => {
    const [low, high] = [across, up][axis].range;
    fillField(each, low + (high - low) * clamp(shares[axis], 0.005, 0.995), (high - low) / 400);
  });
  if (!isTap) return pointForm.requestSubmit();
  isPlaceMarked = true;
  session.refresh();
});

plottedMenus.forEach((menu, axis) =>
  on(menu, "change", () => {
    const { problem } = session.run;
    const other = problem.plotted.indexOf(menu.selectedIndex);
    if (other >= 0) problem.plotted[other] = problem.plotted[axis]; // the two change places
    problem.plotted[axis] = menu.selectedIndex;
    showProblem(problem);
    session.refresh();
  }),
);
