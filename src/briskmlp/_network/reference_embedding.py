"""The NumPy twin of the embedding kernels. `architecture.Embedding` states the formulas."""

import numpy as np

from .._arrays import Array
from .architecture import Embedding, Parameters, level_width


def _angles(parameters: Parameters, values: Array) -> Array:
    """The angles of the periodic embeddings, as (rows, frequencies, numbers)."""
    return 2 * np.pi * parameters["wave_frequencies"] * values[:, None] + parameters["wave_phases"]


def _bases(embedding: Embedding, x: Array) -> list[tuple[str | None, Array]]:
    """Each binned number's and category's basis (rows, size), and its parameter's name."""
    numeric = embedding.numeric
    bases: list[tuple[str | None, Array]] = []
    for column, bins in enumerate(embedding.bins):
        if bins:
            position = x[:, numeric + column, None]
            ramps = np.clip(position - np.arange(bins, dtype=x.dtype), 0, 1) - 0.5
            bases.append((f"ramps.{column}", ramps))
    for column, levels in enumerate(embedding.levels):
        is_learned = levels > embedding.one_hot_limit
        codes = np.arange(levels if is_learned else level_width(levels, embedding.one_hot_limit))
        one_hot = (x[:, 2 * numeric + column, None] == codes).astype(x.dtype)
        bases.append((f"levels.{column}" if is_learned else None, one_hot))
    return bases


def embed(embedding: Embedding, parameters: Parameters, x: Array) -> Array:
    """The network's inputs before scaling, (rows, embedding.width)."""
    values = x[:, : embedding.numeric]
    parts = [values]
    if "wave_weights" in parameters:
        cosines = np.cos(_angles(parameters, values))
        waves = np.einsum("rkn,kjn->rjn", cosines, parameters["wave_weights"])
        parts.append((waves + parameters["wave_offsets"]).reshape(len(x), -1))
    parts += [basis @ parameters[name] if name else basis for name, basis in _bases(embedding, x)]
    return np.hstack(parts)


def embedding_gradients(
    embedding: Embedding, parameters: Parameters, x: Array, dinputs: Array
) -> Parameters:
    gradients = {"scales": (dinputs * embed(embedding, parameters, x)).sum(axis=0)}
    values = x[:, : embedding.numeric]
    rest = (dinputs * parameters["scales"])[:, embedding.numeric :]
    if "wave_weights" in parameters:
        dwaves, rest = np.hsplit(rest, [parameters["wave_offsets"].size])
        dwaves = dwaves.reshape(len(x), *parameters["wave_offsets"].shape)
        angles = _angles(parameters, values)
        dangles = -np.sin(angles) * np.einsum("rjn,kjn->rkn", dwaves, parameters["wave_weights"])
        gradients["wave_offsets"] = dwaves.sum(axis=0)
        gradients["wave_weights"] = np.einsum("rkn,rjn->kjn", np.cos(angles), dwaves)
        gradients["wave_phases"] = dangles.sum(axis=0)
        gradients["wave_frequencies"] = 2 * np.pi * (dangles * values[:, None]).sum(axis=0)
    for name, basis in _bases(embedding, x):
        dpart, rest = np.hsplit(rest, [(parameters[name] if name else basis).shape[1]])
        if name:
            gradients[name] = basis.T @ dpart
    return gradients
