"""How each formula is written. The numbers come from `_network.reference`, never from here.

In a template, {name} is a quantity, * is a product with a number, ⊙ one entry by entry, and Σ⟨…⟩
a sum over the outputs. One template gives a formula both in symbols and with numbers in it.
"""

import re

from .._kernels.codes import GELU_CUBIC, GELU_LINEAR, LEAKY_SLOPE
from .._network.reference_losses import FORMULAS

# h = f(a), and f'(a).
ACTIVATIONS = {
    "identity": ("{a}", "1"),
    "relu": ("max(0, {a})", "[{a} > 0]"),
    "leaky_relu": (f"max({LEAKY_SLOPE}*{{a}}, {{a}})", f"max({LEAKY_SLOPE}, [{{a}} > 0])"),
    "logistic": ("1 / (1 + exp(−{a}))", "{h}⊙(1 − {h})"),
    "tanh": ("tanh({a})", "1 − {h}²"),
    "gelu": ("gelu({a})", "gelu′({a})"),
    "silu": ("{a} / (1 + exp(−{a}))", "silu′({a})"),
}

# g = o(z).
OUTPUTS = {
    "identity": "{z}",
    "logistic": "1 / (1 + exp(−{z}))",
    "softmax": "exp({z}) / (Σ⟨exp({z})⟩)",
    "exp": "exp({z})",
}

# One example's J, and δ = ∂J/∂z, by the loss's name and the output activation.
LOSSES = {pair: formula.written for pair, formula in FORMULAS.items()}

# Each rule's assignments, in order. θ is any weight or bias and ∇ its gradient.
_DESCENT = [("θ", "{θ} − {η}*{∇}")]
_VELOCITY = ("u", "{μ}*{u} − {η}*{∇}")
RULES = {
    "sgd": _DESCENT,
    "lbfgs": _DESCENT,
    "momentum": [_VELOCITY, ("θ", "{θ} + {u}")],
    "nesterov": [_VELOCITY, ("θ", "{θ} + {μ}*{u} − {η}*{∇}")],
    "adam": [
        ("m", "{β₁}*{m} + (1 − {β₁})*{∇}"),
        ("s", "{β₂}*{s} + (1 − {β₂})*({∇})²"),
        ("θ", "{θ} − {η}*(√(1 − {β₂}^{t}) / (1 − {β₁}^{t}))*{m} / (√({s}) + {ε})"),
    ],
}
# Any iteration of L-BFGS. In the first, which is the one in `RULES`, the direction d is −∇.
ALONG_DIRECTION = [("θ", "{θ} + {η}*{d}")]

_SIGMOID = "σ(v) = 1 / (1 + exp(−v))"
_GATE = f"p = {GELU_LINEAR:.5g} a + {GELU_CUBIC:.5g} a³"
# What a student may not know, by the text that stands for it in a template.
DEFINITIONS = {
    "log(": "log is the natural logarithm, to base e.",
    "exp(": "exp(v) is e = 2.718… to the power v.",
    "tanh(": "tanh(a) = (exp(a) − exp(−a)) / (exp(a) + exp(−a)) lies between −1 and 1.",
    "gelu(": f"gelu(a) = a σ(p), with {_GATE} and {_SIGMOID}.",
    "gelu′(": f"gelu′(a) = σ(p) + a σ(p) (1 − σ(p)) ({GELU_LINEAR:.5g} + {3 * GELU_CUBIC:.5g} a²), "
    f"with {_GATE} and {_SIGMOID}.",
    "silu′(": f"silu′(a) = σ(a) + a σ(a) (1 − σ(a)), with {_SIGMOID}.",
    "huber(": "huber(r, c) is r² / 2 while |r| ≤ c, and c (|r| − c / 2) beyond.",
    "clip(": "clip(r, −c, c) is r, kept between −c and c.",
    "sign(": "sign(r) is 1 above 0, −1 below 0, and 0 at 0.",
    " > ": "A comparison in [ ] is 1 if it holds, and 0 if not.",
    "{β₁}": "β₁ and β₂ are the shares of the running means that are kept, t counts the updates, "
    "and ε prevents a division by 0.",
}


def in_symbols(template: str, outputs: int = 1, **names: str) -> str:
    """The template as plain text, with some quantities renamed."""
    if outputs > 1:
        template = re.sub(r"\(?Σ⟨(.*)⟩\)|Σ⟨(.*)⟩", lambda m: f"Σ[{m[1] or m[2]}]", template)
    text = re.sub(r"Σ⟨(.*)⟩", r"\1", template).replace("*", " ")
    text = text.replace("⊙", " ⊙ " if outputs > 1 else " ")
    return re.sub(r"\{(.+?)\}", lambda match: names.get(match[1], match[1]), text)
