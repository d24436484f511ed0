"""What each input column changes in a network's inputs, on the way from a background row to a row.

Most inputs follow from one column. One that is derived from two changes twice, as each moves.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from ..._arrays import Array
from ..._kernels.codes import RAMP_OUTPUTS, WAVE_OUTPUTS
from ..._network.architecture import Embedding, Network, Parameters, level_width
from ..._network.reference_embedding import embed
from ..._table.table import Table
from ..encoder import Encoder
from ..model import Model


@dataclass(frozen=True)
class Sources:
    """The input columns that a model reads, and those behind each number and category."""

    encoder: Encoder
    names: tuple[str, ...]
    left: Array  # (features,) positions in `names`
    right: Array  # the same as `left`, for a feature of one column

    @classmethod
    def of(cls, model: Model) -> "Sources":
        encoder = model.ensemble.encoder
        each = [encoder.sources(f.column) for f in (*encoder.numbers, *encoder.categories)]
        read = {name for names in each for name in names}
        read.update(model.trend.columns if model.trend else ())
        names = tuple(column.name for column in model.schema.used if column.name in read)
        at = {name: position for position, name in enumerate(names)}
        left, right = (np.array([at[own[end]] for own in each], np.intp) for end in (0, -1))
        return cls(encoder, names, left, right)

    @functools.cached_property
    def paired(self) -> Array:
        """The features that have two sources."""
        return np.flatnonzero(self.left != self.right)

    def crossed(self, rows: Table, background: Table) -> Array:
        """The paired features, encoded with the left source from a row and the right from a
        background row, and the other way round: (rows, 2, background rows, encoded columns)."""
        features = (*self.encoder.numbers, *self.encoder.categories)
        count, shape = len(self.encoder.numbers), (rows.height, 2, background.height)
        encoder = Encoder(
            tuple(self.encoder.numbers[at] for at in self.paired if at < count),
            tuple(self.encoder.categories[at - count] for at in self.paired if at >= count),
        )
        if not len(self.paired):
            return np.zeros((*shape, 0), np.float32)
        pairs = {features[at].column: (self.left[at], self.right[at]) for at in self.paired}
        derived = tuple(d for d in self.encoder.derived if not pairs.keys().isdisjoint(d.names))
        read = list(dict.fromkeys(name for d in derived for own in d.sources for name in own))
        sides = (Table({name: t[name] for name in read}, t.height) for t in (rows, background))
        both = Table.joined(list(sides))
        row, side, start = np.indices(shape).reshape(3, -1)
        columns = {}
        # Two sources differ in some bit of their positions, and a table is mixed by that bit.
        for bit in range(len(read).bit_length()):
            bits = {name: position >> bit & 1 for position, name in enumerate(read)}
            picks = [np.where(side == value, row, rows.height + start) for value in (0, 1)]
            mixed = Table({name: both[name][picks[bits[name]]] for name in read}, len(row))
            for derivation in derived:
                wanted = [
                    (index, name, bits[own[0]])
                    for index, name in enumerate(derivation.names)
                    if name not in columns
                    and bits[(own := self.encoder.sources(name))[0]] != bits[own[-1]]
                ]
                values = derivation.columns(mixed).reshape(-1, *shape) if wanted else np.empty(0)
                for index, name, is_swapped in wanted:
                    columns[name] = values[index, :, :: -1 if is_swapped else 1].ravel()
        return encoder.encode(Table(columns, len(row))).reshape(*shape, -1)


def features_of_inputs(embedding: Embedding) -> Array:
    """(embedding.width,): the feature, of numbers and then categories, behind each input."""
    numbers = np.arange(embedding.numeric)
    widths = [level_width(levels, embedding.one_hot_limit) for levels in embedding.levels]
    return np.concatenate([
        np.tile(numbers, 1 + WAVE_OUTPUTS if embedding.waves else 1),
        np.repeat(np.flatnonzero(embedding.bins), RAMP_OUTPUTS),
        np.repeat(embedding.numeric + np.arange(len(widths)), np.array(widths, np.intp)),
    ])  # fmt: skip


def embedding_of(network: Network, features: Array | None = None) -> tuple[Embedding, Parameters]:
    """The part of a network's embedding that reads these features, in ascending order."""
    whole, parameters = network.architecture.embedding, network.parameters
    assert whole
    if features is None:
        return whole, parameters
    numbers = features[features < whole.numeric]
    categories = features[len(numbers) :] - whole.numeric
    part = replace(
        whole,
        bins=tuple(whole.bins[at] for at in numbers),
        levels=tuple(whole.levels[at] for at in categories),
    )
    own = {}
    for name in part.shapes().keys() - {"scales"}:
        kind, _, index = name.partition(".")
        among = numbers if kind == "ramps" else categories
        own[name] = (
            parameters[f"{kind}.{among[int(index)]}"] if index else parameters[name][..., numbers]
        )
    return part, own


def embedded(network: Network, encoded: Array, features: Array | None = None) -> Array:
    """Inputs before scaling. Made in float64, so that they are the same among any other rows."""
    flat = encoded.reshape(-1, encoded.shape[-1]).astype(np.float64)
    inputs = embed(*embedding_of(network, features), flat)
    return inputs.astype(np.float32).reshape(*encoded.shape[:-1], -1)
