// The network's arithmetic: a twin of `_network/reference.py`, one example at a time. As there, squared
// losses are halved; `step.js` puts the textbook's factor of 2 back.

const { leakySlope, geluLinear, geluCubic } = content.constants;
const sigmoid = (a) => 1 / (1 + Math.exp(-a));
const softplus = (a) => Math.max(a, 0) + Math.log1p(Math.exp(-Math.abs(a)));

function gated(linear, cubic) {
  const gate = (a) => sigmoid(linear * a + cubic * a * a * a);
  return {
    value: (a) => a * gate(a),
    slope: (a, h) => gate(a) + h * (1 - gate(a)) * (linear + 3 * cubic * a * a),
  };
}

// h = f(a), and f'(a).
const ACTIVATIONS = {
  tanh: { value: Math.tanh, slope: (a, h) => 1 - h * h },
  relu: { value: (a) => Math.max(a, 0), slope: (a) => (a > 0 ? 1 : 0) },
  logistic: { value: sigmoid, slope: (a, h) => h * (1 - h) },
  leaky_relu: { value: (a) => Math.max(a, leakySlope * a), slope: (a) => (a > 0 ? 1 : leakySlope) },
  gelu: gated(geluLinear, geluCubic),
  silu: gated(1, 0),
  identity: { value: (a) => a, slope: () => 1 },
};

// log Σ exp(z − from). The largest term stays out of the sum, so that tiny ones are not lost.
function logSumExp(z, from = 0) {
  let [best, others] = [0, 0];
  for (let k = 1; k < z.length; k++) if (z[k] > z[best]) best = k;
  for (let k = 0; k < z.length; k++) if (k !== best) others += Math.exp(z[k] - z[best]);
  return z[best] - from + Math.log1p(others);
}

// g = o(z).
function activateOutput(name, z, g) {
  const shift = name === "softmax" ? logSumExp(z) : 0;
  for (let k = 0; k < z.length; k++) {
    g[k] = name === "softmax" ? Math.exp(z[k] - shift) : ACTIVATIONS[name].value(z[k]);
  }
}

const HUBER_THRESHOLD = 1;

// Returns J, and fills δ = ∂J/∂z. No term of a log loss counts for more than `ceiling`.
function lossAndDelta(loss, output, z, g, y, delta, ceiling) {
  let [J, overlap] = [0, 0];
  for (let k = 0; k < z.length; k++) overlap += (g[k] - y[k]) * g[k];
  for (let k = 0; k < z.length; k++) {
    const residual = (delta[k] = g[k] - y[k]);
    if (loss === "log_loss" && output === "softmax") {
      if (y[k]) J += Math.min(logSumExp(z, z[k]), ceiling);
    } else if (loss === "log_loss") {
      J += Math.min(softplus(y[k] ? -z[k] : z[k]), ceiling);
    } else if (loss === "squared_error") {
      J += (residual * residual) / 2;
      if (output === "logistic") delta[k] = residual * g[k] * (1 - g[k]);
      if (output === "softmax") delta[k] = g[k] * (residual - overlap);
    } else if (loss === "huber") {
      delta[k] = clamp(residual, -HUBER_THRESHOLD, HUBER_THRESHOLD);
      J += delta[k] * (residual - delta[k] / 2);
    } else {
      delta[k] = Math.sign(residual);
      J += Math.abs(residual);
    }
  }
  return J;
}

// A network's shape, and the values of the example that last went through it.
// Column 0 holds the inputs, and layer l of weights leads from column l to column l + 1.
// In the last column, `a` is z, `h` is g and `e` is δ.
// The parameters are one vector θ: for each layer, W as (sources, units), then b.
class Network {
  constructor(widths, activation, output) {
    Object.assign(this, { widths, activation, output, last: widths.length - 1, starts: [0] });
    for (let l = 0; l < this.last; l++)
      this.starts.push(this.starts[l] + (widths[l] + 1) * widths[l + 1]);
    this.size = this.starts.at(-1);
    for (const name of ["a", "h", "slopes", "e"])
      this[name] = widths.map((n) => new Float64Array(n));
  }

  // The place in θ. The bias is the source after the last.
  indexOf(layer, source, unit) {
    return this.starts[layer] + source * this.widths[layer + 1] + unit;
  }

  placeOf(index) {
    const layer = this.starts.findLastIndex((start) => start <= index);
    const [within, units] = [index - this.starts[layer], this.widths[layer + 1]];
    return { layer, source: Math.floor(within / units), unit: within % units };
  }

  glorot(random) {
    const spread = this.activation === "logistic" ? 2 : 6;
    const theta = new Float64Array(this.size);
    for (let l = 0; l < this.last; l++) {
      const bound = Math.sqrt(spread / (this.widths[l] + this.widths[l + 1]));
      for (let i = this.starts[l]; i < this.starts[l + 1]; i++)
        theta[i] = random.uniform(-bound, bound);
    }
    return theta;
  }

  // a = W h + b and h = f(a), layer by layer. Returns g.
  forward(theta, x) {
    const f = ACTIVATIONS[this.activation].value;
    this.h[0].set(x);
    for (let l = 0, at = 0; l < this.last; l++) {
      const [below, a, h] = [this.h[l], this.a[l + 1].fill(0), this.h[l + 1]];
      for (let i = 0; i <= below.length; i++) {
        const value = i < below.length ? below[i] : 1;
        for (let j = 0; j < a.length; j++) a[j] += theta[at++] * value;
      }
      if (l + 1 === this.last) activateOutput(this.output, a, h);
      else for (let j = 0; j < a.length; j++) h[j] = f(a[j]);
    }
    return this.h[this.last];
  }

  loss(name, y, ceiling = Infinity) {
    const { a, h, e, last } = this;
    return lossAndDelta(name, this.output, a[last], h[last], y, e[last], ceiling);
  }

  // e = (Wᵀ e) ⊙ f'(a), from δ down. Adds ∇W = e hᵀ and ∇b = e to `gradient`.
  backward(theta, gradient) {
    const slope = ACTIVATIONS[this.activation].slope;
    for (let l = this.last - 1; l >= 0; l--) {
      const [below, error] = [this.h[l], this.e[l + 1]];
      for (let i = 0, at = this.starts[l]; i <= below.length; i++) {
        const value = i < below.length ? below[i] : 1;
        let returned = 0;
        for (let j = 0; j < error.length; j++, at++) {
          gradient[at] += error[j] * value;
          returned += theta[at] * error[j];
        }
        if (l === 0 || i === below.length) continue;
        this.slopes[l][i] = slope(this.a[l][i], value);
        this.e[l][i] = returned * this.slopes[l][i];
      }
    }
  }
}

const MOMENTUM = content.constants.momentum;
const ADAM = { beta1: 0.9, beta2: 0.999, epsilon: 1e-8 };

// Update number `step`, counted from 1, in place. `first` is the velocity, or Adam's m.
function update(rule, theta, gradient, first, second, step, rate) {
  const { beta1, beta2, epsilon } = ADAM;
  if (rule === "adam") rate *= Math.sqrt(1 - beta2 ** step) / (1 - beta1 ** step);
  for (let i = 0; i < theta.length; i++) {
    if (rule === "sgd") {
      theta[i] -= rate * gradient[i];
    } else if (rule === "adam") {
      first[i] = beta1 * first[i] + (1 - beta1) * gradient[i];
      second[i] = beta2 * second[i] + (1 - beta2) * gradient[i] * gradient[i];
      theta[i] -= (rate * first[i]) / (Math.sqrt(second[i]) + epsilon);
    } else {
      first[i] = MOMENTUM * first[i] - rate * gradient[i];
      theta[i] += rule === "nesterov" ? MOMENTUM * first[i] - rate * gradient[i] : first[i];
    }
  }
}
