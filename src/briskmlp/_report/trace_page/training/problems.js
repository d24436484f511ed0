// The page's problems, and the way between a file's units and the numbers that a network sees.

const PROBLEMS = content.problems;
for (const [key, problem] of Object.entries(PROBLEMS)) {
  const text = atob(problem.x);
  const bytes = new DataView(new ArrayBuffer(text.length));
  for (let i = 0; i < text.length; i++) bytes.setUint8(i, text.charCodeAt(i));
  const inputs = problem.features.length;
  problem.key = key;
  problem.x = problem.y.map((_, row) =>
    new Float64Array(inputs).map((_, i) => bytes.getFloat64(8 * (row * inputs + i), true)),
  );
  // An added point takes these for the inputs that are not plotted.
  problem.means = range(inputs).map((i) =>
    Number((total(problem.x.map((x) => x[i])) / problem.x.length).toFixed(3)),
  );
  problem.hasUnplotted = inputs > problem.plotted.length;
}

// An input, or the target, which has the place after the last input's. `scaled` turns a value in
// the file's units into the network's, as `Scaling` describes, and `unscaled` turns it back.
function columnOf({ features, target, scalings }, place) {
  const { centre = 0, scale = 1, limit, is_date: isDate = false } = scalings[place] ?? {};
  const bound = limit ?? Infinity;
  return {
    name: [...features, target][place],
    isDate,
    hasTime: isDate && scale < 86_400, // its dates lie too close for days to tell them apart
    bound,
    scaled(value) {
      const u = (value - centre) / scale;
      return u / Math.hypot(1, u / bound);
    },
    unscaled: (value) => centre + (scale * value) / Math.sqrt(1 - (value / bound) ** 2),
  };
}
