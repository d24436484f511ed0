// Helpers for numbers, names and elements, and the queue of long jobs.

const content = JSON.parse(document.getElementById("content").textContent);
const byId = (id) => document.getElementById(id);
const range = (count) => Array.from({ length: count }, (_, i) => i);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);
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

// A name cut to `most` letters, in a way that fits none of the other `names` if there is one.
function shortened(name, most, names) {
  const letters = [...name];
  if (letters.length <= most) return name;
  const part = (start, length) => letters.slice(start, start + length).join("");
  const head = Math.floor(most / 3);
  const cuts = [
    ...range(most).map((end) => [part(0, most - 1 - end), part(letters.length - end, end)]),
    ...range(letters.length - head).map((i) => [
      part(0, head),
      part(head + i, most - head - 2),
      "",
    ]),
  ];
  const fitsOther = (cut) => (other) =>
    other !== name &&
    other.startsWith(cut[0]) &&
    (cut.length === 2 ? other.endsWith(cut[1]) : other.includes(cut[1], cut[0].length));
  return (cuts.find((cut) => !names.some(fitsOther(cut))) ?? cuts[0]).join("…");
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `13px ${getComputedStyle(document.body).fontFamily}`; // as in the pictures
const widthOfText = (text) => ruler.measureText(text).width;

// A text as lines of at most this width, broken between its words where they are short enough.
function wrapped(text, width) {
  const words = text.split(/(?<=[\s_:=…-])/);
  const lines = [""];
  for (const piece of words.flatMap((word) => (widthOfText(word) > width ? [...word] : word))) {
    if (lines.at(-1) && widthOfText(lines.at(-1) + piece) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines;
}

// A name as the lines of a label, shortened if it must be so that it differs from the other `names`.
function fitted(name, names, width, mostLines = 1) {
  let most = Math.min([...name].length, Math.ceil((width * mostLines) / 4));
  const lines = () => wrapped(shortened(name, most, names), width);
  while (most > 2 && lines().length > mostLines) most--;
  return lines();
}

// Unlike an `onclick` property, a listener that happens to return false cancels nothing.
const on = (target, type, listener) => target.addEventListener(type, listener);

// Sets a text if it differs. Set again, it is deselected and read out, and WebKit drops a click on it.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Text may come from the user's file, so it never becomes markup.
const escaped = (text) => text.replace(/[&<>"]/g, (letter) => `&#${letter.charCodeAt(0)};`);

function draw(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function setOptions(select, names, chosen = 0) {
  const current = [...select.options].map((option) => option.textContent);
  if (!isSame(current, names))
    select.replaceChildren(...names.map((name, i) => new Option(name, i)));
  select.selectedIndex = clamp(chosen, 0, names.length - 1);
}

// Long work is written as generators, which take turns in slices so that the page never freezes.
const jobs = {
  running: new Map(),
  timer: null,
  heldUntil: 0,
  SLICE_MILLISECONDS: 12,

  // Starts a job, in place of any that has the same name.
  start(name, generator) {
    this.running.set(name, generator);
    document.body.setAttribute("aria-busy", true);
    this.timer ??= setTimeout(() => this.work());
  },

  work() {
    const end = performance.now() + this.SLICE_MILLISECONDS;
    const isHeld = performance.now() < this.heldUntil;
    try {
      while (!isHeld && this.running.size && performance.now() < end) {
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

// A click is lost if a picture is drawn anew under it, so the jobs wait for its release.
on(document, "pointerdown", ({ target, button }) => {
  if (button === 0 && target.closest("svg")) jobs.heldUntil = performance.now() + 10_000;
});
for (const type of ["pointerup", "pointercancel"]) on(document, type, () => (jobs.heldUntil = 0));
