// The whole network as it trains: each unit as a tile that shows its value over the plotted inputs.

// Draws a weight's line. A click on it opens the editor at θ[index].
function drawEdge(parent, from, to, index, weight, largest, style = {}) {
  const ends = { x1: from.x, y1: from.y, x2: to.x, y2: to.y };
  const edge = draw(parent, "g", { class: "edge", "data-weight": index });
  draw(edge, "title", {}, `${format(weight)}: click to edit`);
  draw(edge, "line", { ...ends, stroke: "transparent", "stroke-width": 9 });
  draw(edge, "line", {
    ...ends,
    stroke: signColour(weight),
    "stroke-width": (style.least ?? 0.5) + 4 * Math.min(1, Math.abs(weight) / largest || 0),
    opacity: style.opacity ?? 0.55,
  });
}

const largestOf = (values, least) =>
  values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), least);

function drawOverview(figure, survey) {
  const { run, theta, dead, units } = survey;
  const { network, problem } = run;
  const { widths, last } = network;
  const plot = clearFigure(figure);
  const shown = widths.map((width) => Math.min(width, MOST_DRAWN.tiles));
  const isCut = (column) => shown[column] < widths[column];
  const room = plot.height - 20 - 16 * widths.some((_, column) => isCut(column));
  const pitch = Math.min(76, room / Math.max(...shown));
  const side = Math.min(0.86 * pitch, (0.55 * plot.width) / widths.length);
  const margin = side / 2 + 22;
  const placeOf = (column, unit) => ({
    x: margin + ((plot.width - 2 * margin) * column) / last,
    y: 20 + room / 2 + pitch * (unit - (shown[column] - 1) / 2),
  });

  const largest = largestOf(theta, 2);
  widths.forEach((width, column) => {
    const { x } = placeOf(column, 0);
    const role = column === 0 ? "x" : column === last ? "g" : "h";
    drawSymbol(
      plot.svg,
      { x, y: 9, class: "name muted" },
      role,
      "",
      role === "h" && last > 2 ? column : "",
    );
    if (isCut(column))
      draw(
        plot.svg,
        "text",
        { x, y: plot.height - 8, class: "muted" },
        `+${width - shown[column]}`,
      );
    for (const unit of range(shown[column])) {
      const { y } = placeOf(column, unit);
      const box = [x - side / 2, y - side / 2, side, side];
      paintTile(plot.pen, survey, units[column][unit], box);
      const outline = `M${box[0]},${box[1]}h${side}v${side}h${-side}z`;
      const cross = `l${side},${side}m0,${-side}l${-side},${side}`;
      const isDead = dead.some((each) => each.column === column && each.unit === unit);
      const tile = draw(plot.svg, "path", { d: outline + (isDead ? cross : ""), class: "tile" });
      draw(tile, "title", {}, unitName(run, column, unit));
      const isEnd = width > 1 && (column === 0 || column === last);
      if (isEnd)
        draw(
          plot.svg,
          "text",
          { x: x + (column ? 1 : -1) * (side / 2 + 10), y, class: "muted" },
          unit + 1,
        );
      for (const source of column ? range(shown[column - 1]) : []) {
        const [from, index] = [
          placeOf(column - 1, source),
          network.indexOf(column - 1, source, unit),
        ];
        drawEdge(
          plot.svg,
          { x: from.x + side / 2, y: from.y },
          { x: x - side / 2, y },
          index,
          theta[index],
          largest,
        );
      }
    }
  });
  addKey(plot, "positive", theme.positive);
  addKey(plot, "negative", theme.negative);
  const inputs = problem.plotted.length === 1 ? "input" : "inputs";
  const where = problem.hasUnplotted ? "at the rows, placed by" : "over";
  addNote(
    plot,
    `Each unit's value ${where} the plotted ${inputs}. Click a line to edit its weight.`,
  );
  if (dead.length)
    addNote(plot, `${counted(dead.length, "dead ReLU")}, crossed out: 0 for every row.`);
}

// Paints one unit's values: as tints over two inputs, or as a curve over one.
function paintTile(pen, survey, values, [left, top, side]) {
  const largest = largestOf(values, 1);
  if (survey.rows > 1) {
    const rgbs = [theme.positive, theme.negative].map(rgbOf);
    const tintAt = (at) => [rgbs[Number(values[at] < 0)], (0.85 * Math.abs(values[at])) / largest];
    return paintGrid(pen, survey, tintAt, left, top, side, side);
  }
  const middle = top + side / 2;
  strokeLine(pen, left, middle, left + side, middle, theme.line);
  const placeOf = (value, i) => [
    left + (side * (i + 0.5)) / values.length,
    middle - (0.42 * side * value) / largest,
  ];
  strokePath(pen, Array.from(values, placeOf), theme.ink, 1.5);
}
