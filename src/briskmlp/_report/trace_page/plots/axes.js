// What the plots share. Each is a canvas under an SVG, laid out at the size that it has on screen,
// so that its text is as legible on a phone as on a projector.

const PALETTE = content.colours.palette;
const colourOf = (k) => PALETTE[k % PALETTE.length];
const rgbOf = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

// Empties the SVG, and returns the size of its coordinates.
function clearSvg(svg, magnification = 1) {
  const box = svg.getBoundingClientRect();
  const [width, height] = [box.width, box.height].map(
    (length) => length / (zoom() * magnification),
  );
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren();
  return { width, height };
}

function clearFigure(figure) {
  const [canvas, svg] = figure.querySelector(".picture").children;
  const { width, height } = clearSvg(svg);
  const density = zoom() * devicePixelRatio;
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

function ticksFor([low, high], most, leastGap = 0) {
  const wanted = (high - low) / Math.max(2, most);
  const power = 10 ** Math.floor(Math.log10(wanted));
  const gap = Math.max(leastGap, [1, 2, 5, 10, 20].find((m) => m * power >= wanted) * power);
  const first = Math.ceil(low / gap);
  return range(Math.floor(high / gap) - first + 1).map((i) => (first + i) * gap);
}

// An axis is {range, name, leastGap?, format?}. The pen is left clipped to the area between them.
function drawAxes(figure, across, up) {
  const plot = clearFigure(figure);
  const { svg, pen } = plot;
  const upTicks = ticksFor(up.range, plot.height / 45, up.leastGap);
  const upTexts = upTicks.map((tick) => (up.format ?? format)(tick));
  const left = 26 + Math.max(16, ...upTexts.map(widthOfText));
  const [top, width, height] = [6, plot.width - left - 14, plot.height - 46];
  // Far enough outside to keep a line's direction, and near enough to be drawn.
  const share = ([low, high], value) => clamp((value - low) / (high - low), -50, 50);
  const x = (value) => left + width * share(across.range, value);
  const y = (value) => top + height * (1 - share(up.range, value));

  for (const tick of ticksFor(across.range, width / 50, across.leastGap)) {
    strokePath(
      pen,
      [
        [x(tick), top],
        [x(tick), top + height + 4],
      ],
      "#e3e8ec",
      1,
    );
    draw(svg, "text", { x: x(tick), y: top + height + 13, class: "muted" }, format(tick));
  }
  upTicks.forEach((tick, i) => {
    strokePath(
      pen,
      [
        [left - 4, y(tick)],
        [left + width, y(tick)],
      ],
      "#e3e8ec",
      1,
    );
    draw(svg, "text", { x: left - 6, y: y(tick), class: "muted end" }, upTexts[i]);
  });
  draw(svg, "text", { x: left + width / 2, y: plot.height - 9 }, fitted(across.name, width));
  const turned = `translate(8,${top + height / 2}) rotate(-90)`;
  draw(svg, "text", { transform: turned }, fitted(up.name, height));
  const area = draw(svg, "rect", { x: left, y: top, width, height, class: "area" });
  pen.beginPath();
  pen.rect(left, top, width, height);
  pen.clip();
  return { ...plot, area, left, top, width, height, x, y };
}

function strokePath(pen, points, colour, width, dashes = []) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y); // a canvas skips a point that is not finite
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).setLineDash(dashes);
  pen.stroke();
}

// A grid of values, with its first row at the bottom. `tintAt` gives [rgb, strength from 0 to 1].
const gridCanvas = document.createElement("canvas");
function paintGrid(pen, { columns, rows }, tintAt, ...box) {
  const image = new ImageData(columns, rows);
  for (let at = 0; at < columns * rows; at++) {
    const [rgb, strength] = tintAt(at);
    const pixel = 4 * ((rows - 1 - Math.floor(at / columns)) * columns + (at % columns));
    for (let i = 0; i < 3; i++) image.data[pixel + i] = 255 - (strength || 0) * (255 - rgb[i]);
    image.data[pixel + 3] = 255;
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

function addNote({ caption }, text) {
  caption.appendChild(document.createElement("div")).textContent = text;
}
