// Choosing the plotted inputs, and adding a point among them by a click or by its numbers.

const pointForm = byId("point");
const plottedMenus = [byId("across"), byId("up")];

function showProblem(problem) {
  const { features, plotted, classes, target } = problem;
  const fields = pointForm.elements;
  byId("plotted").hidden = features.length <= plotted.length;
  plottedMenus.forEach((menu, axis) => {
    menu.closest("label").hidden = axis >= plotted.length;
    setOptions(menu, features, plotted[axis] ?? 0);
  });
  // The second number is another input, or a regression's target.
  const second = plotted.length === 2 ? features[plotted[1]] : classes.length ? null : target;
  fields.first.previousElementSibling.textContent = shortened(features[plotted[0]], 20);
  fields.second.previousElementSibling.textContent = shortened(second ?? "", 20);
  fields.second.closest("label").hidden = fields.second.disabled = second === null;
  fields.kind.closest("label").hidden = !classes.length;
  setOptions(fields.kind, classes, fields.kind.selectedIndex);
  byId("title").textContent = problem.title;
  byId("notes").textContent = problem.notes.join(" ");
}

// The inputs that are not plotted take their means.
function addPoint(first, second) {
  const { problem, points } = session.run;
  if (points.length >= limits.points.most) return;
  const x = problem.means.map((mean) => Number(mean.toFixed(3)));
  problem.plotted.forEach((feature, axis) => (x[feature] = [first, second][axis]));
  const y = problem.classes.length ? pointForm.elements.kind.selectedIndex : second;
  session.setPoints([...points, { x, y }]);
}

function showPoints({ points }) {
  byId("remove-points").hidden = !points.length;
  byId("remove-points").textContent = `Remove ${counted(points.length, "point")}`;
  byId("add-point").disabled = points.length >= limits.points.most;
}

pointForm.onsubmit = (event) => {
  event.preventDefault();
  addPoint(pointForm.elements.first.valueAsNumber, pointForm.elements.second.valueAsNumber);
};
byId("remove-points").onclick = () => session.setPoints([]);

byId("fit").onclick = ({ target, clientX, clientY }) => {
  const { area, across, up } = session.fitPlot;
  if (target !== area) return;
  const box = area.getBoundingClientRect();
  const read = ({ range: [low, high] }, share) => Number((low + (high - low) * share).toFixed(2));
  addPoint(
    read(across, (clientX - box.left) / box.width),
    read(up, (box.bottom - clientY) / box.height),
  );
};

plottedMenus.forEach((menu, axis) => {
  menu.onchange = () => {
    const { problem } = session.run;
    const other = problem.plotted.indexOf(menu.selectedIndex);
    if (other >= 0) problem.plotted[other] = problem.plotted[axis]; // the two change places
    problem.plotted[axis] = menu.selectedIndex;
    showProblem(problem);
    session.refresh();
  };
});
