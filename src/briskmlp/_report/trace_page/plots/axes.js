// What the plots share. Each is a canvas under an SVG, laid out at the size that it has on screen,
// so that its text is as legible on a phone as on a projector.

const LEAST_PICTURE_WIDTH = 230; // in its own coordinates; a picture's text stops growing there

// Empties the SVG, and returns the size of its coordinates and the pixels in one of them.
function clearSvg(svg, magnification = 1) {
  const box = svg.getBoundingClientRect();
  const scale = Math.min(zoom() * magnification, box.width / LEAST_PICTURE_WIDTH) || 1;
  const [width, height] = [box.width / scale, box.height / scale];
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren();
  return { width, height, scale };
}

function clearFigure(figure) {
  const [canvas, svg] = figure.querySelector(".picture").children;
  const { width, height, scale } = clearSvg(svg);
  const density = scale * devicePixelRatio;
  Object.assign(canvas, { width: width * density, height: height * density });
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  pen.lineJoin = "round";
  const caption = figure.querySelector("figcaption");
  caption.replaceChildren();
  return { svg, pen, caption, width, height };
}

function extent(values, margin = 0.08) {
  const finite = values.filter((value) => Math.abs(value) < 1e300);
  const [low, high] = [Math.min, Math.max].map((pick) =>
    finite.reduce((a, b) => pick(a, b), finite[0] ?? 0),
  );
  const room = Math.max(margin * (high - low), 1e-6 * Math.abs(high), 1e-300 * (high > low)) || 1;
  return [low - room, high + room];
}

// Evenly spaced round numbers within a range.
function ticksFor([low, high], most, leastGap = 0) {
  const wanted = (high - low) / Math.max(2, most);
  const power = 10 ** Math.floor(Math.log10(wanted));
  const gap = Math.max(leastGap, [1, 2, 5, 10, 20].find((m) => m * power >= wanted) * power);
  const first = Math.ceil(low / gap);
  return range(Math.floor(high / gap) - first + 1).map((i) => (first + i) * gap);
}

// The number with the fewest digits from `low` to `high`.
function roundestIn(low, high) {
  const power = 10 ** Math.ceil(Math.log10(high - low));
  const steps = [10, 5, 1, 0.5, 0.2, 0.1].map((share) => share * power);
  const first = steps.map((step) => Math.ceil(low / step) * step).find((value) => value <= high);
  return Number((first ?? low).toPrecision(12));
}

// [place, text] for each tick of an axis. A column's ticks are round in the file's units.
function ticksOf({ range: [low, high], column, leastGap, label = format }, most) {
  if (!column) return ticksFor([low, high], most, leastGap).map((tick) => [tick, label(tick)]);
  const { scaled, unscaled, isDate, hasTime, bound } = column;
  const [first, last] = [low, high].map(unscaled);
  const count = Math.max(2, Math.floor(most / (isDate ? 2.2 : 1)));
  // Even ticks suit a column unless its far values, which are drawn closer, take much of the axis.
  const isSkewed = Math.max(-low, high) > 0.6 * bound;
  const at = (share) => unscaled(low + ((high - low) * share) / count);
  const values =
    isSkewed || isDate
      ? range(count).map((i) => roundestIn(at(i + 0.35), at(i + 0.65)))
      : ticksFor([first, last], count);
  const dateOf = (seconds) => {
    const text = new Date(1000 * seconds).toJSON() ?? "";
    return hasTime ? text.slice(5, 16).replace("T", " ") : text.slice(0, 10);
  };
  return values.map((value) => [scaled(value), isDate ? dateOf(value) : format(value, 10)]);
}

// Draws two axes, and leaves the pen clipped to the area between them.
// An axis is {range, name}, with its problem's `column` and `names`, or a `leastGap` and a `label`.
function drawAxes(figure, across, up) {
  const plot = clearFigure(figure);
  const { svg, pen } = plot;
  const upTicks = ticksOf(up, plot.height / 45);
  const left = 26 + Math.max(16, ...upTicks.map(([, text]) => widthOfText(text)));
  const [top, width, height] = [6, plot.width - left - 14, plot.height - 46];
  // Far enough outside to keep a line's direction, and near enough to be drawn.
  const share = ([low, high], value) => clamp((value - low) / (high - low), -50, 50);
  const x = (value) => left + width * share(across.range, value);
  const y = (value) => top + height * (1 - share(up.range, value));

  let taken = -Infinity; // how far the texts of the ticks have come
  for (const [tick, text] of ticksOf(across, width / 50)) {
    const half = widthOfText(text) / 2;
    if (x(tick) - half < taken + 6 || x(tick) + half > plot.width) continue;
    taken = x(tick) + half;
    strokeLine(pen, x(tick), top, x(tick), top + height + 4, theme.line);
    draw(svg, "text", { x: x(tick), y: top + height + 13, class: "muted" }, text);
  }
  for (const [tick, text] of upTicks) {
    strokeLine(pen, left - 4, y(tick), left + width, y(tick), theme.line);
    draw(svg, "text", { x: left - 6, y: y(tick), class: "muted end" }, text);
  }
  const nameOf = ({ name, names = [] }, room) => fitted(name, names, room)[0];
  draw(svg, "text", { x: left + width / 2, y: plot.height - 9 }, nameOf(across, width + 24));
  const turned = `translate(8,${top + height / 2}) rotate(-90)`;
  draw(svg, "text", { transform: turned }, nameOf(up, height));
  const area = draw(svg, "rect", { x: left, y: top, width, height, class: "area" });
  pen.beginPath();
  pen.rect(left, top, width, height);
  pen.clip();
  return { ...plot, area, left, top, width, height, x, y, across, up };
}

function strokeLine(pen, fromX, fromY, toX, toY, colour) {
  const [from, to] = [
    [fromX, fromY],
    [toX, toY],
  ];
  strokePath(pen, [from, to], colour, 1);
}

function strokePath(pen, points, colour, width, dashes = []) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y); // a canvas skips a point that is not finite
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).setLineDash(dashes);
  pen.stroke();
}

const gridCanvas = document.createElement("canvas");

// Paints a grid, with its first row at the bottom. `tintAt` gives [rgb, opacity from 0 to 1].
function paintGrid(pen, { columns, rows }, tintAt, ...box) {
  const image = new ImageData(columns, rows);
  for (let at = 0; at < columns * rows; at++) {
    const [rgb, opacity] = tintAt(at);
    const pixel = 4 * ((rows - 1 - Math.floor(at / columns)) * columns + (at % columns));
    image.data.set(rgb, pixel);
    image.data[pixel + 3] = 255 * opacity;
  }
  Object.assign(gridCanvas, { width: columns, height: rows })
    .getContext("2d")
    .putImageData(image, 0, 0);
  pen.drawImage(gridCanvas, ...box);
}

function addKey({ caption }, text, colour, isDashed = false) {
  const key = caption.appendChild(document.createElement("span"));
  Object.assign(key, { className: isDashed ? "key dashed" : "key", textContent: text });
  key.style.setProperty("--colour", colour);
}

function addNote({ caption }, text, className = "") {
  caption.append(Object.assign(document.createElement("div"), { textContent: text, className }));
}
