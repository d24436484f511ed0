"""Building an ONNX graph one operation at a time."""

import itertools
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError, import_extra
from .._version import __version__

OPSETS = {"": 20, "ai.onnx.ml": 3}  # 20 is the first with StringSplit
_IR_VERSION = 9
_MOST_BYTES = 2**31 - 1  # of a protocol buffer

Value = str  # the name of a tensor in the graph


class Graph:
    """An ONNX graph under construction. `reserved` are the names that its inputs will have."""

    def __init__(self, reserved: Collection[str], prefix: str = "t") -> None:
        self._onnx = import_extra("onnx", "onnx", "Export to ONNX")
        self._body = self._onnx.GraphProto(name="briskmlp")
        self._reserved = set(reserved)
        self._names = (n for i in itertools.count() if (n := f"{prefix}{i}") not in self._reserved)
        self._constant_bytes = 0
        self.metadata: dict[str, Any] = {"outputs": []}  # each entry is stored as JSON

    def input(self, name: str, dtype: Any, width: int, meaning: str) -> Value:
        self._body.input.append(self._declaration(name, dtype, ["rows", width], meaning))
        return name

    def output(
        self, name: str, value: Value, dtype: Any, row_shape: tuple[int, ...], meaning: str
    ) -> None:
        while name in self._reserved:
            name += "_"
        self._body.node.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._body.output.append(self._declaration(name, dtype, ["rows", *row_shape], meaning))
        self.metadata["outputs"].append({"name": name, "meaning": meaning})

    def constant(self, array: Array | np.generic) -> Value:
        self._constant_bytes += array.nbytes
        _check_size(self._constant_bytes)
        name = next(self._names)
        self._body.initializer.append(self._onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def __call__(
        self, operator: str, *arguments: Value | Array | np.generic, **attributes: Any
    ) -> Value:
        """Add a node, and give its first result. Arrays among the arguments become constants."""
        inputs = [given if isinstance(given, str) else self.constant(given) for given in arguments]
        count = 2 if operator in ("StringSplit", "TopK") else 1
        results = [next(self._names) for _ in range(count)]
        domain = "ai.onnx.ml" if operator == "LabelEncoder" else ""
        # ONNX Runtime 1.20 names fused nodes after their parts, and refuses twins.
        attributes |= {"name": results[0], "domain": domain}
        self._body.node.append(self._onnx.helper.make_node(operator, inputs, results, **attributes))
        return results[0]

    def cast(self, value: Value, dtype: Any) -> Value:
        return self("Cast", value, to=self._element_type(dtype))

    def looked_up(self, key: Value, kind: str, table: Mapping[Any, int], other: int) -> Value:
        """Each key's entry in a table, or `other`. `kind` is "strings", "floats" or "int64s"."""
        entries = {f"keys_{kind}": list(table), "values_int64s": list(table.values())}
        return self("LabelEncoder", key, default_int64=other, **entries)

    def as_loop_body(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> Any:
        """The graph as a Loop's body, from (turn, condition, texts) to (condition, texts)."""
        forms = [(np.int64, []), (bool, []), (object, [None])]
        for ends, names in (self._body.input, inputs), (self._body.output, outputs):
            for name, (dtype, shape) in zip(names, forms[-len(names) :], strict=True):
                ends.append(self._declaration(name, dtype, shape))
        return self._body

    def finished(self) -> Any:
        """The graph as an `onnx.ModelProto`."""
        helper = self._onnx.helper
        used = {"", *(node.domain for node in self._body.node)}
        model = helper.make_model(
            self._body,
            opset_imports=[helper.make_opsetid(domain, OPSETS[domain]) for domain in sorted(used)],
            ir_version=_IR_VERSION,
            producer_name="briskmlp",
            producer_version=__version__,
        )
        helper.set_model_props(model, {key: json.dumps(own) for key, own in self.metadata.items()})
        _check_size(model.ByteSize())
        return model

    def _element_type(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _declaration(self, name: str, dtype: Any, shape: Any, meaning: str = "") -> Any:
        declare = self._onnx.helper.make_tensor_value_info
        return declare(name, self._element_type(dtype), shape, meaning)


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise InputError("The model is too large for ONNX, whose files end at 2 GiB. Use save.")
