"""The embeddings of several networks as shared lookup tables. `Embedding` states the formulas."""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array
from .._kernels.codes import LEVEL_OUTPUTS, PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS
from .._network.architecture import Embedding, Network, level_width


class StackedEmbedding:
    """Several networks' inputs at once: numbers, one-hot levels, ramps, then learned levels.

    Their scales are left to the first layer, whose weights `first_weights` puts in that order.
    A network that lacks a ramp of another gets zeros for it.
    """

    def __init__(self, networks: Sequence[Network]) -> None:
        shape = networks[0].architecture
        embedding = shape.embedding or Embedding((0,) * shape.n_columns, (), 0)
        self.count, self.numeric = len(networks), (numeric := embedding.numeric)
        bins = np.max([(each.architecture.embedding or embedding).bins for each in networks], 0)
        self.ramped = ramped = np.flatnonzero(bins).tolist()
        learned = [at for at, n in enumerate(embedding.levels) if n > embedding.one_hot_limit]
        widths = [level_width(levels, embedding.one_hot_limit) for levels in embedding.levels]
        of_input = np.repeat(np.arange(len(widths)), widths)  # the category of each of their inputs
        is_learned = np.isin(of_input, learned)
        self.one_hot_columns = 2 * numeric + of_input[~is_learned]
        codes = np.arange(len(of_input)) - of_input.searchsorted(of_input)
        self.one_hot_codes = codes[~is_learned].astype(np.float32)
        self.is_learned, self.shared = is_learned, numeric + len(self.one_hot_codes)
        self.ramps_end = self.shared + PIECEWISE_OUTPUTS * len(ramped)
        self.width = self.ramps_end + int(is_learned.sum())

        def stacked(name: str, shape: tuple[int, int]) -> Array:
            zeros = np.zeros(shape, np.float32)
            return np.stack([each.parameters.get(name, zeros) for each in networks], axis=-1)

        # Tables are (entries, outputs · networks). A ramp has an entry for each knot: its value
        # there, and its rise to the next. A category's first entry is for the code -1.
        heights, rises, vectors = [], [], []
        for column in ramped:
            rise = stacked(f"ramps.{column}", (bins[column], PIECEWISE_OUTPUTS))
            rises.append(np.concatenate([rise, np.zeros_like(rise[:1])]))
            climbed = np.cumsum(rises[-1], axis=0, dtype=np.float64)
            heights.append(climbed - rises[-1] - climbed[-1] / 2)
        for column in learned:
            vector = stacked(f"levels.{column}", (embedding.levels[column], LEVEL_OUTPUTS))
            vectors.append(np.concatenate([np.zeros_like(vector[:1]), vector]))
        self.heights, self.rises = (
            _table(t, PIECEWISE_OUTPUTS * self.count) for t in (heights, rises)
        )
        self.vectors = _table(vectors, LEVEL_OUTPUTS * self.count)
        self.looked_up = np.array(
            [numeric + column for column in ramped] + [2 * numeric + at for at in learned], np.intp
        )
        self.starts = np.r_[_starts(heights), _starts(vectors) + 1][None]

    def first_weights(self, network: Network) -> Array:
        """A network's first weights in this order, with its scales folded in and any waves last."""
        weights, embedding = network.weights[0], network.architecture.embedding
        if embedding is None:
            return weights
        has_ramp = np.repeat([embedding.bins[at] > 0 for at in self.ramped], PIECEWISE_OUTPUTS)
        sizes = (
            self.numeric,
            PERIODIC_OUTPUTS * self.numeric * (embedding.waves > 0),
            has_ramp.sum(),
        )
        weights = weights * network.parameters["scales"][:, None]
        numbers, waves, own, levels = np.split(weights, np.cumsum(sizes, dtype=np.intp))
        ramps = np.zeros((len(has_ramp), weights.shape[1]), np.float32)
        ramps[np.flatnonzero(has_ramp)] = own
        return np.vstack([numbers, levels[~self.is_learned], ramps, levels[self.is_learned], waves])

    def inputs(self, x: Array) -> Array:
        """Embed encoded rows as (networks, rows, inputs)."""
        rows, count, ramps = len(x), self.count, len(self.ramped)
        inputs = np.empty((count, rows, self.width), np.float32)
        inputs[:, :, : self.numeric] = x[:, : self.numeric]
        if self.shared > self.numeric:
            is_level = x.take(self.one_hot_columns, axis=1) == self.one_hot_codes
            inputs[:, :, self.numeric : self.shared] = is_level.astype(np.float32)
        positions = x.take(self.looked_up, axis=1)
        entries = positions.astype(np.intp)
        positions -= entries.astype(np.float32)
        entries += self.starts
        if ramps:
            knots = entries[:, :ramps]
            values = self.rises.take(knots, axis=0)
            values *= positions[:, :ramps, None]
            values += self.heights.take(knots, axis=0)
            values = values.reshape(rows, -1, count)
            inputs[:, :, self.shared : self.ramps_end] = values.transpose(2, 0, 1)
        if len(self.vectors):
            values = self.vectors.take(entries[:, ramps:], axis=0).reshape(rows, -1, count)
            inputs[:, :, self.ramps_end :] = values.transpose(2, 0, 1)
        return inputs


def _table(parts: list[Array], width: int) -> Array:
    rows = [part.reshape(-1, width) for part in parts]
    return np.concatenate([np.zeros((0, width)), *rows], dtype=np.float32)


def _starts(parts: list[Array]) -> Array:
    return np.cumsum([0, *map(len, parts)])[:-1]


class StackedPeriodic:
    """The periodic embeddings of several networks with the same number of frequencies."""

    def __init__(self, networks: Sequence[Network]) -> None:
        frequencies, self.phases, self.weights, self.offsets = (
            np.array([network.parameters[f"wave_{name}"] for network in networks])[:, None]
            for name in ("frequencies", "phases", "weights", "offsets")
        )
        self.frequencies = 2 * np.pi * frequencies  # (networks, 1, waves, numbers)

    def inputs(self, x: Array) -> Array:
        """Embed encoded rows' numbers as (networks, rows, 3 · numbers)."""
        count, _, _, numeric = self.phases.shape
        angles = self.frequencies * x[:, None, :numeric]
        angles += self.phases
        waves = np.einsum("grkn,gkjn->grjn", np.cos(angles, angles), self.weights[:, 0])
        waves += self.offsets
        return waves.reshape(count, len(x), PERIODIC_OUTPUTS * numeric)
