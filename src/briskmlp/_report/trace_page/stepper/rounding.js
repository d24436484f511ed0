// Rounding that keeps an equation true. The working is evaluated as a reader would evaluate it,
// and a number gets more digits where fewer would change the result, as in log(1 − 0.99997).

const MOST_DIGITS = 17; // which tell any two of a computer's numbers apart

// Every value is a matrix, as an array of rows. A single row or column is repeated to fit the rest.
function entrywise(operation) {
  return (...matrices) => {
    const rows = Math.max(...matrices.map((matrix) => matrix.length));
    const columns = Math.max(...matrices.map((matrix) => matrix[0].length));
    const at = (i, j) => matrices.map((matrix) => matrix[i % matrix.length][j % matrix[0].length]);
    return range(rows).map((i) => range(columns).map((j) => operation(...at(i, j))));
  };
}

const isScalar = (matrix) => matrix.length === 1 && matrix[0].length === 1;
const columnsOf = (matrix) => matrix[0].map((_, j) => matrix.map((row) => row[j]));
const times = entrywise((a, b) => a * b);

function product(left, right) {
  if (isScalar(left) || isScalar(right)) return times(left, right);
  const columns = columnsOf(right);
  return left.map((row) => columns.map((column) => dot(row, column)));
}

const slopeOf = ({ value, slope }) => entrywise((a) => slope(a, value(a)));
// By precedence, the loosest first.
const OPERATORS = [
  { ">": entrywise((a, b) => Number(a > b)) },
  { "+": entrywise((a, b) => a + b), "−": entrywise((a, b) => a - b) },
  { "×": product, "⊙": times, "/": entrywise((a, b) => a / b) },
  { "^": entrywise(Math.pow) },
];
const FUNCTIONS = {
  ...Object.fromEntries(
    ["exp", "log", "tanh", "abs", "sign", "max"].map((name) => [name, entrywise(Math[name])]),
  ),
  "−": entrywise((a) => -a),
  "√": entrywise(Math.sqrt),
  Σ: (matrix) => [columnsOf(matrix).map(total)],
  Σbatch: (matrix) => matrix.map((row) => [total(row)]),
  clip: entrywise(clamp),
  huber: entrywise((r, c) => clamp(r, -c, c) * (r - clamp(r, -c, c) / 2)),
  gelu: entrywise(ACTIVATIONS.gelu.value),
  "gelu′": slopeOf(ACTIVATIONS.gelu),
  "silu′": slopeOf(ACTIVATIONS.silu),
};

// The tokens of a working: signs and names as text, and each quantity as a matrix of its elements.
// Terms that are left out count as 0.
function tokensOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data.match(/[\d.]+|[a-z]+′?|\S/g) ?? [];
  if (node.matches(".number")) return [[[node]]];
  if (node.matches(".turn")) return ["0"];
  if (node.matches(".matrix")) {
    const rows = [...node.rows].map((row) => [...row.querySelectorAll(".number")]);
    return [rows.filter((row) => row.length)];
  }
  return [...(node.matches("sup") ? ["^"] : []), ...[...node.childNodes].flatMap(tokensOf)];
}

// The value of a working, with `valueOf(element)` for each of its numbers.
function evaluate(tokens, valueOf) {
  let at = 0;
  function expression(level = 0) {
    if (level === OPERATORS.length) return operand();
    let value = expression(level + 1);
    while (typeof tokens[at] === "string" && tokens[at] in OPERATORS[level])
      value = OPERATORS[level][tokens[at++]](value, expression(level + 1));
    return value;
  }
  // What stands in brackets, as the list of the parts between commas.
  function bracketed() {
    const parts = [];
    while (["(", "[", ","].includes(tokens[at++])) parts.push(expression());
    return parts;
  }
  function primary() {
    if (tokens[at] === "(" || tokens[at] === "[") return bracketed()[0];
    let token = tokens[at++];
    if (Array.isArray(token)) return token.map((row) => row.map(valueOf));
    if (/^\d/.test(token)) return [[Number(token)]];
    if (tokens[at] === "batch") token += tokens[at++];
    return FUNCTIONS[token](...(["−", "Σbatch"].includes(token) ? [operand()] : bracketed()));
  }
  function operand() {
    const value = primary();
    return tokens[at] === "²" && at++ ? times(value, value) : value;
  }
  return expression().flat();
}

const exactOf = (element) => Number(element.dataset.value);
const roundedOf = (element, digits) => Number(exactOf(element).toPrecision(digits));

// The digits that each number of a working needs, as a Map from its element.
function digitsFor(working, least) {
  const tokens = tokensOf(working);
  const digits = new Map([...working.querySelectorAll(".number")].map((each) => [each, least]));
  const wanted = evaluate(tokens, exactOf);
  const tolerance = 2 * 10 ** (1 - least); // only the result's last digit is in doubt
  const misleads = (valueOf, allowed) =>
    evaluate(tokens, valueOf).some(
      (value, i) =>
        Number.isFinite(wanted[i]) &&
        !(Math.abs(value - wanted[i]) <= allowed * Math.abs(wanted[i])),
    );
  const shown = (element) => roundedOf(element, digits.get(element));
  let suspects = [...digits.keys()];
  for (let next = least + 1; next <= MOST_DIGITS; next++) {
    if (!misleads(shown, tolerance)) break;
    const misleadsAlone = (one) =>
      misleads((each) => (each === one ? shown : exactOf)(each), tolerance / 4);
    suspects = suspects.filter(misleadsAlone);
    for (const each of suspects.length ? suspects : digits.keys()) digits.set(each, next);
  }
  return digits;
}

// Gives the numbers of one formula the digits that they need, and writes ≈ if any is rounded.
function roundTruly(row, least) {
  const working = row.querySelector(".working");
  const digits = working ? digitsFor(working, least) : new Map();
  for (const [element, count] of digits) element.textContent = format(exactOf(element), count);
  const isRounded = (each) => roundedOf(each, digits.get(each) ?? least) !== exactOf(each);
  if ([...row.querySelectorAll(".number")].some(isRounded))
    for (const sign of row.querySelectorAll(".equals")) sign.textContent = "≈";
}
