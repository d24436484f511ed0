"""An encoder and the networks that read it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Array
from .._errors import require
from .._messages import counted
from .._network.architecture import Embedding, Network
from .._table.table import Table
from .encoder import Encoder
from .part import ModelPart

if TYPE_CHECKING:
    from .model import Model

#: From an ensemble and encoded rows to Σ share · network(rows), as float64 (rows, outputs).
Forward = Callable[["Ensemble", Array], Array]

_PIECE_NUMBERS = 1 << 23  # of the encoded table, held at a time


def embedding_for(encoder: Encoder, waves: int, ramps: bool) -> Embedding:
    bins = tuple(number.bins if ramps else 0 for number in encoder.numbers)
    levels = tuple(category.n_codes for category in encoder.categories)
    return Embedding(bins, levels if bins or levels else (1,), waves)


def network_inputs(encoder: Encoder, table: Table) -> Array:
    """The encoded table. One with no usable feature becomes a constant, so that it still fits."""
    encoded = encoder.encode(table)
    return encoded if encoded.shape[1] else np.zeros((len(encoded), 1), np.float32)


@dataclass(frozen=True, eq=False)
class Ensemble(ModelPart):
    """The members' mean: Σ share · network(encoded table). Calibration is part of the weights."""

    encoder: Encoder
    networks: tuple[Network, ...]  # float32
    shares: tuple[float, ...]  # they sum to 1

    def outputs(self, table: Table, forward: Forward) -> Array:
        """The mean outputs (rows, outputs). `forward` runs the networks, in NumPy or kernels."""
        step = max(1, _PIECE_NUMBERS // max(self.encoder.n_columns, 1))
        pieces = [
            forward(self, network_inputs(self.encoder, table.take(slice(start, start + step))))
            for start in range(0, table.height, step)
        ]
        if len(pieces) == 1:
            return pieces[0]
        return np.concatenate([np.zeros((0, self.networks[0].architecture.widths[-1])), *pieces])

    def facts(self) -> dict[str, Any]:
        return network_facts(self.networks)

    def sentences(self) -> list[str]:
        return network_sentences(self.networks)

    def derived_names(self) -> Iterator[tuple[str, str]]:
        for name in (number.column for number in self.encoder.numbers):
            yield from ((source, name) for source in self.encoder.sources(name) if source != name)

    def validate_in(self, model: "Model") -> None:
        self.encoder.validate_for(model.schema.columns)
        other = "logistic" if model.target.classifies else "exp"  # of a plain network
        self.validate_outputs(model.target.n_outputs, {model.target.loss.output, other})

    def validate_outputs(self, count: int, links: set[str]) -> None:
        """Require that each network reads the encoder's features, and gives such outputs."""
        require(len(self.shares) == len(self.networks), "there is not one share for each network")
        is_mean = min(self.shares, default=0) >= 0 and abs(sum(self.shares) - 1) < 1e-4
        require(is_mean, "the networks' shares are negative or do not sum to 1")
        whole = embedding_for(self.encoder, 0, True)
        for network in self.networks:
            shape, own = network.architecture, network.architecture.embedding or whole
            fits = shape.n_columns == whole.n_columns and own.levels == whole.levels
            fits = fits and all(a in (0, b) for a, b in zip(own.bins, whole.bins, strict=True))
            require(fits, "a network does not read what the encoder gives")
            gives = shape.widths[-1] == count and shape.output in links
            require(gives and network.dtype == "f4", "a network lacks what the target needs")


def network_facts(networks: Sequence[Network]) -> dict[str, Any]:
    shapes = [network.architecture for network in networks]
    learns_inputs = shapes[0].embedding and len(shapes[0].embedding.shapes()) > 1
    return {
        "plain": len(shapes) == 1 and not (shapes[0].learned_gains or learns_inputs),
        "networks": [{"widths": shape.widths, "activation": shape.activation} for shape in shapes],
        "parameters": sum(shape.n_parameters for shape in shapes),
    }


def network_sentences(networks: Sequence[Network]) -> list[str]:
    facts, shapes = network_facts(networks), [network.architecture for network in networks]
    kinds = Counter(f"{'-'.join(map(str, shape.widths))} ({shape.activation})" for shape in shapes)
    if facts["plain"]:
        encoded = ", on scaled numbers and one-hot categories" if shapes[0].embedding else ""
        build = f"One plain network, {next(iter(kinds))}{encoded}"
    else:
        sizes = ", ".join(f"{count} of {kind}" for kind, count in kinds.items())
        build = f"The mean of {counted(len(shapes), 'network')} with learned embeddings: {sizes}"
    return [f"{build}; {facts['parameters']:,} parameters."]
