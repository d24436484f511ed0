// The network's values over the plotted inputs, computed once for all the plots of a moment.

const MOST_DRAWN = { tiles: 8, contributions: 24, classes: 40 };

// The axis of an input, or of the target, which has the place after the last input's.
function axisOf({ problem, x, y }, place) {
  const values = place < problem.features.length ? x.map((row) => row[place]) : y;
  const column = columnOf(problem, place);
  const ends = extent(values, new Set(values).size <= 2 ? 0.3 : 0.1);
  const bound = column.bound * (1 - 1e-9); // which stands for an infinite value
  const names = problem.features;
  return { name: column.name, names, column, range: ends.map((end) => clamp(end, -bound, bound)) };
}

// The moment `now`, with the units' values on a grid over the plotted inputs.
// A cell has the value at its middle or, if some inputs are not plotted, the mean of its rows'.
// `units` is [column][unit][cell], for the first units of each column and for every output;
// `z` is [output][cell].
function* surveyOf(now) {
  const { run, theta } = now;
  const { network, problem } = run;
  const plotted = [...problem.plotted];
  const axes = plotted.map((feature) => axisOf(run, feature));
  const budget = clamp(Math.floor(2e7 / network.size), 20 ** 2, 64 ** 2); // of forward passes
  const side = problem.hasUnplotted ? 12 : Math.floor(Math.sqrt(budget));
  const [columns, rows] = axes.length === 2 ? [side, side] : [2 * side, 1];
  const middles = axes.map(({ range: [low, high] }) =>
    range(columns).map((i) => low + ((high - low) * (i + 0.5)) / columns),
  );
  const cellOf = (input) =>
    total(
      axes.map(({ range: [low, high] }, axis) => {
        const share = (input[plotted[axis]] - low) / (high - low);
        return clamp(Math.floor(share * columns), 0, columns - 1) * columns ** axis;
      }),
    );
  const middleOf = (cell) => {
    const places = [cell % columns, Math.floor(cell / columns)];
    const input = [];
    plotted.forEach((feature, axis) => (input[feature] = middles[axis][places[axis]]));
    return input;
  };
  const stride = Math.ceil(run.x.length / budget);
  const inputs = problem.hasUnplotted
    ? run.x.filter((_, row) => row % stride === 0)
    : range(columns * rows).map(middleOf);

  const most = MOST_DRAWN[problem.classes.length ? "tiles" : "contributions"];
  const grids = (count) => range(count).map(() => new Float64Array(columns * rows).fill(NaN));
  const units = network.widths.map((width, column) =>
    grids(column === network.last ? width : Math.min(width, most)),
  );
  const [z, counts] = [grids(network.widths.at(-1)), new Uint32Array(columns * rows)];
  for (const input of inputs) {
    const cell = cellOf(input);
    const count = ++counts[cell];
    const average = (values) => (grid, unit) =>
      (grid[cell] = count === 1 ? values[unit] : grid[cell] + (values[unit] - grid[cell]) / count);
    network.forward(theta, input);
    units.forEach((each, column) => each.forEach(average(network.h[column])));
    z.forEach(average(network.a[network.last]));
    if (run.isTimeToYield()) yield;
  }
  return { ...now, plotted, axes, columns, rows, across: middles[0], units, z };
}
