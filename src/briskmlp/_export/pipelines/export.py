"""A Pipeline's graph: our steps spliced into skl2onnx's, which are checked against scikit-learn."""

import functools
import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import onnxruntime
import scipy.sparse
import skl2onnx
from skl2onnx.common import data_types

from ..._errors import InputError
from ..._estimators.mlp.base import BaseMLP
from ..._estimators.tabular.encoder import TabularEncoder
from ..._saving.estimators import fitted_kind
from ..._version import __version__
from ..graph import OPSETS, Graph
from ..models import estimator_graph
from .steps import Imputer, Inputs, Matrix, adapted, encoder_graph, leaves, pipeline_of

_TOLERANCE = 1e-3  # as a share of a feature's largest value: above float32's error, below a fault's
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


def pipeline_graph(pipeline: Any, quantiles: Any) -> onnx.ModelProto:
    *steps, model = leaves(pipeline) or [None]
    fitted_kind(model, "to_onnx")
    if not steps:
        return graph_of(model, quantiles)
    for kind in type(model), *OWN_STEPS:
        register(kind)
    dtype = model._weights_dtype() if isinstance(model, BaseMLP) else np.dtype(np.float64)
    own = graph_of(model, quantiles)
    with _blaming(steps):
        converted, types, described = _features(steps, dtype)
        options = {id(model): {"quantiles": quantiles}}
        whole = _convert([*converted, model], types, options)
        _label(whole, described, own)
        _session(whole)
    return whole


def _features(steps: list[Any], dtype: np.dtype[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """The checked steps as skl2onnx is to see them, and their inputs' types and descriptions."""
    first, *later = steps
    if isinstance(first, TabularEncoder):
        own = graph_of(first)
        later = _features(later, np.dtype(np.float32))[0] if later else []
        return [first, *later], list(map(type_of, own.graph.input)), metadata_of(own)["inputs"]
    inputs = Inputs(steps, dtype)
    types = [tensor_type(kind, width) for kind, width in inputs.types()]
    converted = [adapted(pipeline_of(steps), dtype)]
    _check(steps, inputs, _convert(converted, types, {}))
    return converted, types, inputs.described()


@contextmanager
def _blaming(steps: list[Any]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # skl2onnx's and ONNX Runtime's errors share no narrower class
        names = ", ".join(type(step).__name__ for step in steps)
        reason = " ".join(str(error).partition("\n")[0].split())[:400]
        raise InputError(
            f"The Pipeline cannot be exported to ONNX with its steps {names}: "
            f"{reason}\nKeep the Pipeline whole in a pickle, or fit a "
            "tabular estimator to the raw table, as that holds its own scaling and encoding."
        ) from error


def _convert(steps: list[Any], types: list[Any], options: dict[int, Any]) -> onnx.ModelProto:
    declared = [(f"input{index}", kind) for index, kind in enumerate(types)]
    return skl2onnx.convert_sklearn(
        pipeline_of(steps), "briskmlp", declared, target_opset=dict(OPSETS), options=options
    )


def _session(model: onnx.ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    content = model.SerializeToString()
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def _check(steps: list[Any], inputs: Inputs, model: onnx.ModelProto) -> None:
    """Compare the graph with the steps, as skl2onnx passes over some options in silence."""
    session = _session(model)
    for index, (kind, X, feeds) in enumerate(inputs.probes()):
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = functools.reduce(lambda rows, step: step.transform(rows), steps, X)
        except (TypeError, ValueError):
            if index == 0:
                raise
            continue  # the Pipeline refuses such rows itself
        expected = np.asarray(expected.toarray() if scipy.sparse.issparse(expected) else expected)
        expected = expected.astype(np.float64)
        found = session.run(None, {f"input{i}": feed for i, feed in enumerate(feeds)})[0]
        usable = np.isfinite(expected)
        allowed = _TOLERANCE * np.abs(expected).max(axis=0, initial=1e-3, where=usable)
        if found.shape != expected.shape or not (abs(found - expected) <= allowed)[usable].all():
            raise InputError(f"skl2onnx's graph gives other features than they do, on {kind}.")


def _label(model: onnx.ModelProto, inputs: list[dict[str, Any]], own: onnx.ModelProto) -> None:
    """Give the graph the caller's names and the estimator's metadata, and drop unread inputs."""
    graph, metadata = model.graph, metadata_of(own)
    read = {name for inner in _graphs(graph) for node in inner.node for name in node.input}
    metadata["inputs"] = [e for e, v in zip(inputs, graph.input, strict=True) if v.name in read]
    for value in [value for value in graph.input if value.name not in read]:
        graph.input.remove(value)
    taken = {entry["name"] for entry in metadata["inputs"]}
    for entry in metadata["outputs"]:
        while entry["name"] in taken:
            entry["name"] += "_"
    entries = [*metadata["inputs"], *metadata["outputs"]]
    ends = dict(zip((v.name for v in (*graph.input, *graph.output)), entries, strict=True))
    prefix = "t" * (1 + max(len(name) - len(name.lstrip("t")) for name in taken)) + "_"
    _rename(graph, lambda name: ends[name]["name"] if name in ends else name and prefix + name)
    for value, entry in zip((*graph.input, *graph.output), entries, strict=True):
        value.doc_string = entry["meaning"]
        value.type.tensor_type.shape.dim[0].dim_param = "rows"
    model.producer_name, model.producer_version = "briskmlp", __version__
    onnx.helper.set_model_props(model, {key: json.dumps(item) for key, item in metadata.items()})


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """A graph, and the bodies of its loops and branches."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _rename(graph: onnx.GraphProto, renamed: Any) -> None:
    for inner in _graphs(graph):
        for value in (*inner.input, *inner.output, *inner.initializer, *inner.value_info):
            value.name = renamed(value.name)
        for node in inner.node:
            node.input[:] = list(map(renamed, node.input))
            node.output[:] = list(map(renamed, node.output))


def graph_of(step: Any, quantiles: Any = None) -> onnx.ModelProto:
    build = OWN_STEPS.get(type(step))
    return (build(step) if build else estimator_graph(step, quantiles)).finished()


def metadata_of(model: onnx.ModelProto) -> dict[str, Any]:
    return {entry.key: json.loads(entry.value) for entry in model.metadata_props}


def register(kind: type) -> None:
    """Register a class with skl2onnx, whose own functions then convert it too."""
    skl2onnx.update_registered_converter(
        kind, _alias(kind), lambda operator: None, _splice, parser=_parse, options=_OPTIONS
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


def _splice(scope: Any, operator: Any, container: Any) -> None:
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
