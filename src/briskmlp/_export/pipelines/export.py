"""A Pipeline's graph, once its steps are seen to compute what scikit-learn's do."""

import functools
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import onnxruntime
import scipy.sparse
import skl2onnx

from ..._errors import InputError
from ..._estimators.mlp.base import BaseMLP
from ..._estimators.tabular.encoder import TabularEncoder
from ..._saving.estimators import fitted_kind
from ..._version import __version__
from ..graph import OPSETS
from .converter import OWN_STEPS, graph_of, metadata_of, register, tensor_type, type_of
from .inputs import Inputs, leaves
from .steps import adapted, pipeline_of

_TOLERANCE = 1e-3  # as a share of a feature's largest value: above float32's error, below a fault's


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
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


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
    read = {name for node in _nodes(graph) for name in node.input}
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


def _nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for inner in _graphs(graph) for node in inner.node]


def _rename(graph: onnx.GraphProto, renamed: Any) -> None:
    for inner in _graphs(graph):
        for value in (*inner.input, *inner.output, *inner.initializer, *inner.value_info):
            value.name = renamed(value.name)
    for node in _nodes(graph):
        node.input[:] = list(map(renamed, node.input))
        node.output[:] = list(map(renamed, node.output))
