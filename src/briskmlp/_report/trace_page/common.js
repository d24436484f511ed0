// What the other scripts share. All of them only arrange recorded numbers.

const content = JSON.parse(document.getElementById("content").textContent);
const byId = (id) => document.getElementById(id);
const range = (count) => Array.from({ length: count }, (_, i) => i);

// Column 0 holds the inputs, and layer l of weights leads from column l to column l + 1.
const widths = content.widths;
const lastLayer = widths.length - 2;
const shown = content.steps[0].h.map((examples) => examples[0].length);
const isCut = (column) => shown[column] < widths[column];

function format(value, digits = 4) {
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  const text = size !== 0 && (size < 1e-4 || size >= 1e5) ? rounded.toExponential() : `${rounded}`;
  return text.replace("e+", "e").replaceAll("-", "−");
}

// Text goes in as text, never as markup: it may come from the user's file.
function draw(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}
