"""A recorded step as text for a terminal, and as HTML for a notebook."""

import html
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .notation import ACTIVATIONS, DEFINITIONS, LOSSES, OUTPUTS, RULES, in_symbols

if TYPE_CHECKING:
    from .step import Step

_MOST_SHOWN = 6  # rows, or columns
_WIDTH = 100
_FORMULA_WIDTH = 26


class Line(NamedTuple):
    formula: str
    value: Any = None  # a number, or an array of up to two dimensions


def _tag(step: "Step", layer: int) -> str:
    """A hidden layer's number, from 1, or nothing if it is the only one."""
    return str(layer + 1) if len(step.a) > 1 else ""


def _source(step: "Step", layer: int) -> str:
    return f"h{_tag(step, layer - 1)}" if layer else "x"


def _forward(step: "Step") -> Iterator[Line]:
    yield Line("x", step.x)
    for layer, (a, h) in enumerate(zip(step.a, step.h, strict=True)):
        tag = _tag(step, layer)
        yield Line(f"a{tag} = W{layer + 1} {_source(step, layer)} + b{layer + 1}", a)
        formula = in_symbols(ACTIVATIONS[step.activation][0], a=f"a{tag}")
        if step.masks:
            yield Line(f"mask{tag}", step.masks[layer])
            formula = f"mask{tag} ⊙ {formula}"
        yield Line(f"h{tag} = {formula}", h)
    last = len(step.a)
    yield Line(f"z = W{last + 1} {_source(step, last)} + b{last + 1}", step.z)
    yield Line(f"g = {in_symbols(OUTPUTS[step.output_activation], step.z.shape[1])}", step.g)


def _loss_formula(step: "Step", which: int) -> str:
    template = LOSSES[step.loss_name, step.output_activation][which]
    return in_symbols(template, step.z.shape[1], c=f"{step.loss_parameter:g}")


def _loss(step: "Step") -> Iterator[Line]:
    weighted = "weighted " if (step.sample_weight != 1).any() else ""
    yield Line("y", step.y)
    yield Line(f"J = {_loss_formula(step, 0)}", step.losses[:, None])
    if weighted:
        yield Line("weight of each example", step.sample_weight[:, None])
    yield Line(f"{weighted}sum of J", step.loss_sum)
    yield Line(f"{weighted}mean of J", step.loss_mean)
    if step.objective != step.loss_mean:
        yield Line("the mean plus the L2 penalty", step.objective)


def _backward(step: "Step") -> Iterator[Line]:
    mean = "mean of " if len(step.x) > 1 else ""
    yield Line(f"δ = {_loss_formula(step, 1)}", step.delta)
    error = "δ"
    for layer in reversed(range(len(step.a) + 1)):
        weights, biases = f"W{layer + 1}", f"b{layer + 1}"
        yield Line(f"∇{weights} = {mean}{error} {_source(step, layer)}ᵀ", step.gradients[weights])
        yield Line(f"∇{biases} = {mean}{error}", step.gradients[biases])
        if layer:
            tag = _tag(step, layer - 1)
            slope = f"{f'mask{tag} ⊙ ' if step.masks else ''}f′(a{tag})"
            yield Line(slope, step.slopes[layer - 1])
            yield Line(f"e{tag} = ({weights}ᵀ {error}) ⊙ {slope}", step.errors[layer - 1])
            error = f"e{tag}"


def _update(step: "Step") -> Iterator[Line]:
    update = step.update
    constants = {"η": update.learning_rate, **update.constants, "t": update.number}
    yield Line(", ".join(f"{name} = {value:g}" for name, value in constants.items()))
    if update.shrink:
        yield Line(f"W ← (1 − {update.shrink:g}) W, which is weight decay")
    for target, template in RULES[update.rule]:
        yield Line(f"{target} ← {in_symbols(template).replace('∇', '∇θ')}")
    for name in step.before:
        yield Line(f"{name} before", step.before[name])
        if not np.array_equal(step.objective_gradients[name], step.gradients[name]):
            yield Line(f"∇{name} with the penalty", step.objective_gradients[name])
        yield Line(f"{name} after", step.after[name])


def _sections(step: "Step") -> dict[str, Iterator[Line]]:
    return {
        "Forward pass": _forward(step),
        "Loss": _loss(step),
        "Backward pass": _backward(step),
        f"Update ({step.update.rule})": _update(step),
    }


def _notes(step: "Step") -> list[str]:
    """The step's remarks, and a paragraph that defines the terms of its formulas."""
    templates = [
        ACTIVATIONS[step.activation][0] if step.a else "",
        OUTPUTS[step.output_activation],
        *LOSSES[step.loss_name, step.output_activation],
        *(template for _, template in RULES[step.update.rule]),
    ]
    used = [text for term, text in DEFINITIONS.items() if term in "".join(templates)]
    return [*step.notes, " ".join(used)] if used else [*step.notes]


def _title(step: "Step") -> str:
    shape = "-".join(map(str, step.before.widths))
    hidden = f"{step.activation} units, " if step.a else ""
    examples = "1 example" if len(step.x) == 1 else f"{len(step.x):,} examples, a row each"
    return (
        f"One step of a {shape} network ({hidden}{step.output_activation} output, "
        f"{step.loss_name}) on {examples}"
    )


def _cells(value: Any) -> list[list[str]]:
    """Rows of text, with the middle of a large array left out."""
    array = np.atleast_2d(value)
    rows, columns = (
        range(size) if size <= _MOST_SHOWN else [0, 1, 2, None, size - 2, size - 1]
        for size in array.shape
    )
    return [
        ["⋮" if i is None else "…" if j is None else f"{array[i, j] + 0.0:.5g}" for j in columns]
        for i in rows
    ]


def as_text(step: "Step") -> str:
    out = textwrap.wrap(_title(step), _WIDTH)
    for heading, lines in _sections(step).items():
        out += ["", heading]
        for formula, value in lines:
            if value is None or len(formula) >= _FORMULA_WIDTH:
                out.append(f"  {formula}")
                formula = ""
            for row in [] if value is None else _cells(value):
                numbers = "".join(f" {cell:>11}" for cell in row)
                out.append(f"  {formula:<{_FORMULA_WIDTH}}{numbers}")
                formula = ""
    for note in _notes(step):
        out += ["", *textwrap.wrap(note, _WIDTH)]
    return "\n".join(out)


def as_html(step: "Step") -> str:
    left = 'style="text-align:left;vertical-align:top"'
    rows = []
    for heading, lines in _sections(step).items():
        rows.append(f'<tr><th colspan="2" {left}>{html.escape(heading)}</th></tr>')
        for formula, value in lines:
            if value is None:
                rows.append(f'<tr><td colspan="2" {left}>{html.escape(formula)}</td></tr>')
                continue
            numbers = "\n".join("".join(f" {cell:>11}" for cell in row) for row in _cells(value))
            rows.append(
                f"<tr><td {left}>{html.escape(formula)}</td>"
                f'<td {left}><pre style="margin:0;background:none">{numbers}</pre></td></tr>'
            )
    title, *notes = (f"<p>{html.escape(text)}</p>" for text in (_title(step), *_notes(step)))
    return f"<div>{title}<table>{''.join(rows)}</table>{''.join(notes)}</div>"
