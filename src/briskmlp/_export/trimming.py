"""`str.strip` as a graph. ONNX trims spaces alone, so a loop peels off other white space."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._errors import import_extra
from .graph import Graph, Value

_WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
_PADDED = f"(?s)[{_WHITE_SPACE}].*|.*[{_WHITE_SPACE}]"
_EDGE = "\uffff"  # not a character, so it can mark the ends of any text
_MOST_TURNS = 1000


def trimmed(graph: Graph, texts: Sequence[Value]) -> list[Value]:
    """Text (rows,) for each text (rows, 1). Unless one is padded, the loop takes no turn."""
    cells = _without_spaces(
        graph, graph("Reshape", graph("Concat", *texts, axis=0), np.array([-1]))
    )
    turn = _peeling(f"{cells}/peeling/")
    cells = graph("Loop", np.int64(_MOST_TURNS), _is_padded(graph, cells), cells, body=turn)
    columns = graph("Reshape", cells, np.array([len(texts), -1]))
    # Gather would do, but ONNX Runtime's copies only the first text of a row.
    each = (graph("Slice", columns, *np.array([[at], [at + 1]])) for at in range(len(texts)))
    return [graph("Reshape", column, np.array([-1])) for column in each]


def _without_spaces(graph: Any, cells: Value) -> Value:
    # Splitting no times trims. The extra word keeps one piece a row even if every row is blank.
    words = graph("Concat", cells, np.array(["x"], object), axis=0)
    pieces = graph("Reshape", graph("StringSplit", words, maxsplit=0), np.array([-1]))
    return graph("Slice", pieces, np.array([0]), np.array([-1]))


def _is_padded(graph: Any, cells: Value) -> Value:
    padded = graph("NonZero", graph("RegexFullMatch", cells, pattern=_PADDED))
    return graph("Greater", graph("Size", padded), np.int64(0))


def _peeling(prefix: str) -> Any:
    """The loop's body: mark both ends, and cut out each mark with any white space beside it."""
    onnx = import_extra("onnx", "onnx", "Export to ONNX")
    body, types = onnx.GraphProto(name="peeling"), onnx.TensorProto
    tensor, declare = onnx.numpy_helper.from_array, onnx.helper.make_tensor_value_info

    def graph(operator: str, *arguments: Any, **attributes: Any) -> Value:
        inputs = [
            a if isinstance(a, str) else graph("Constant", value=tensor(np.asarray(a)))
            for a in arguments
        ]
        name = f"{prefix}{len(body.node)}"
        results = [name, f"{name}n"] if operator == "StringSplit" else [name]
        body.node.append(onnx.helper.make_node(operator, inputs, results, **attributes))
        return name

    cuts = [cut for c in _WHITE_SPACE if c != " " for cut in (_EDGE + c, c + _EDGE)] + [_EDGE] * 2
    edge, first, second = (graph("Identity", a) for a in (np.array([_EDGE], object), 0, 1))
    cells = graph("StringConcat", graph("StringConcat", edge, f"{prefix}cells"), edge)
    cells = graph("Concat", cells, np.array(["x".join(cuts)], object), axis=0)  # so all cut in two
    for cut in cuts:
        pieces = graph("StringSplit", cells, delimiter=cut, maxsplit=1)
        cells = graph(
            "StringConcat", *(graph("Gather", pieces, i, axis=1) for i in (first, second))
        )
    cells = _without_spaces(graph, graph("Slice", cells, np.array([0]), np.array([-1])))
    body.input.extend([
        declare(f"{prefix}turn", types.INT64, []),
        declare(f"{prefix}padded", types.BOOL, []),
        declare(f"{prefix}cells", types.STRING, [None]),
    ])  # fmt: skip
    body.output.extend(
        [declare(_is_padded(graph, cells), types.BOOL, []), declare(cells, types.STRING, [None])]
    )
    return body
