"""The converter that is registered with skl2onnx: it splices in a step's own graph."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import skl2onnx
from skl2onnx.common import data_types

from ..._errors import InputError
from ..._estimators.tabular.encoder import TabularEncoder
from ..graph import Graph
from ..models import estimator_graph
from .steps import Imputer, Matrix, encoder_graph

# A Pipeline sets zipmap on any classifier. Ours give an array whatever it says.
_OPTIONS = {"zipmap": [True, False], "quantiles": None}
_TENSOR_TYPES = {
    "bool": data_types.BooleanTensorType,
    "float32": data_types.FloatTensorType,
    "float64": data_types.DoubleTensorType,
    "int64": data_types.Int64TensorType,
    "object": data_types.StringTensorType,
}
OWN_STEPS: dict[type, Callable[[Any], Graph]] = {
    Imputer: Imputer.graph,
    Matrix: Matrix.graph,
    TabularEncoder: encoder_graph,
}


def graph_of(step: Any, quantiles: Any = None) -> onnx.ModelProto:
    build = OWN_STEPS.get(type(step))
    return (build(step) if build else estimator_graph(step, quantiles)).finished()


def metadata_of(model: onnx.ModelProto) -> dict[str, Any]:
    return {entry.key: json.loads(entry.value) for entry in model.metadata_props}


def register(kind: type) -> None:
    """Register a class with skl2onnx, whose own functions then convert it too."""
    skl2onnx.update_registered_converter(
        kind, _alias(kind), lambda operator: None, _convert, parser=_parse, options=_OPTIONS
    )


def tensor_type(dtype: np.dtype[Any], *row_shape: int) -> Any:
    return _TENSOR_TYPES[dtype.name]([None, *row_shape])


def type_of(value: onnx.ValueInfoProto) -> Any:
    tensor = value.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return tensor_type(dtype, *(dim.dim_value for dim in tensor.shape.dim[1:]))


def _alias(kind: type) -> str:
    return f"Briskmlp{kind.__name__}"


def _parse(scope: Any, step: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    operator = scope.declare_local_operator(_alias(type(step)), step)
    quantiles = scope.get_options(step, {"quantiles": None})["quantiles"]
    operator.inputs, operator.own_graph = inputs, graph_of(step, quantiles)
    for output in operator.own_graph.graph.output:
        operator.outputs.append(scope.declare_local_variable(output.name, type_of(output)))
    return list(operator.outputs)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    graph = operator.own_graph.graph
    names = _connect_inputs(scope, operator, container)
    names |= {own.name: v.full_name for own, v in zip(graph.output, operator.outputs, strict=True)}
    for tensor in graph.initializer:
        names[tensor.name] = scope.get_unique_variable_name("constant")
        tensor.name = names[tensor.name]
        container.initializers.append(tensor)  # add_initializer spoils text
    versions = {entry.domain: entry.version for entry in operator.own_graph.opset_import}
    for node in graph.node:
        names |= {o: scope.get_unique_variable_name("value") for o in node.output if o not in names}
        container.add_node(
            node.op_type,
            [names[name] for name in node.input],
            [names[name] for name in node.output],
            op_domain=node.domain,
            op_version=versions[node.domain],
            name=scope.get_unique_operator_name(node.op_type),
            **{one.name: onnx.helper.get_attribute_value(one) for one in node.attribute},
        )


def _connect_inputs(scope: Any, operator: Any, container: Any) -> dict[str, str]:
    """For each input of the step's graph, the value in the whole graph that feeds it."""
    step, own = operator.raw_operator, operator.own_graph
    given = [variable.full_name for variable in operator.inputs]
    if isinstance(step, TabularEncoder):
        if not all(variable.is_root for variable in operator.inputs):
            raise InputError("TabularEncoder can be exported only as the first step.")
        return dict(zip((value.name for value in own.graph.input), given, strict=True))

    def add(operation: str, *inputs: str, **attributes: Any) -> str:
        result = scope.get_unique_variable_name("value")
        container.add_node(operation, list(inputs), result, name=result, **attributes)
        return result

    element = own.graph.input[0].type.tensor_type.elem_type
    if element != onnx.TensorProto.STRING:
        given = [add("Cast", name, to=element) for name in given]
    matrix = add("Concat", *given, axis=1)
    if not hasattr(step, "columns_"):
        return {own.graph.input[0].name: matrix}
    positions = {column.name: position for position, column in enumerate(step.columns_)}
    names = {}
    for entry in metadata_of(own)["inputs"]:
        if entry["form"] != "number":
            raise InputError(
                f"the steps before it hand {type(step).__name__} numbers alone, but it does not "
                f"read its column {entry['column']!r} as one. Fit it to the raw table instead."
            )
        index, position = scope.get_unique_variable_name("index"), positions[entry["column"]]
        container.add_initializer(index, onnx.TensorProto.INT64, [1], np.array([position]))
        names[entry["name"]] = add("Gather", matrix, index, axis=1)
    return names
