// What the other scripts share.

const content = JSON.parse(document.getElementById("content").textContent);
const byId = (id) => document.getElementById(id);
const range = (count) => Array.from({ length: count }, (_, i) => i);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const subscript = (number) => `${number}`.replace(/\d/g, (digit) => "₀₁₂₃₄₅₆₇₈₉"[digit]);
// Pictures are laid out for text of 15 px, and grow with the page's.
const zoom = () => parseFloat(getComputedStyle(document.documentElement).fontSize) / 15;

function format(value, digits = 4) {
  if (!Number.isFinite(value)) return "overflow";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  const text = size !== 0 && (size < 1e-3 || size >= 1e5) ? rounded.toExponential() : `${rounded}`;
  return text.replace("e+", "e").replaceAll("-", "−");
}

// Names often differ only at their ends, so the middle goes.
function shortened(name, most) {
  const letters = [...name];
  if (letters.length <= most) return name;
  const end = Math.floor((most - 1) / 2);
  return `${letters.slice(0, most - 1 - end).join("")}…${letters.slice(letters.length - end).join("")}`;
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `13px ${getComputedStyle(document.body).fontFamily}`; // as in the pictures
const widthOfText = (text) => ruler.measureText(text).width;

function fitted(name, width) {
  let most = [...name].length;
  while (most > 1 && widthOfText(shortened(name, most)) > width) most--;
  return shortened(name, most);
}

// In these three, text stays text and is never markup: it may come from the user's file.
const escaped = (text) => text.replace(/[&<>"]/g, (letter) => `&#${letter.charCodeAt(0)};`);

function draw(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function setOptions(select, names, chosen = 0) {
  select.replaceChildren(...names.map((name, i) => new Option(name, i)));
  select.selectedIndex = clamp(chosen, 0, names.length - 1);
}

// Long work is written as generators, which take turns in slices so that the page never freezes.
const jobs = {
  running: new Map(),
  timer: null,
  SLICE_MILLISECONDS: 12,

  // It replaces any job of the same name.
  start(name, generator) {
    this.running.set(name, generator);
    document.body.setAttribute("aria-busy", true);
    this.timer ??= setTimeout(() => this.work());
  },

  work() {
    const end = performance.now() + this.SLICE_MILLISECONDS;
    try {
      while (this.running.size && performance.now() < end) {
        for (const [name, job] of [...this.running]) {
          const isCurrent = () => this.running.get(name) === job;
          if (isCurrent() && job.next().done && isCurrent()) this.running.delete(name);
        }
      }
    } finally {
      this.timer = this.running.size ? setTimeout(() => this.work()) : null;
      document.body.setAttribute("aria-busy", this.running.size > 0);
    }
  },
};
