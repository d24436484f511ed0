"""What every loss offers: its link, its value on held-out rows, and its calibration."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..._arrays import Array
from ..._network.activations import activation
from ..._network.architecture import Network, Objective

MOST_EXPONENT = 600.0  # keeps a trend under the log link finite


@dataclass(frozen=True)
class HeldOut:
    """A network's logits on rows that it was not trained on."""

    z: Array  # (rows, outputs)
    y: Array  # (rows, targets), or (rows, 1) class numbers
    weights: Array  # (rows,)

    @staticmethod
    def pooled(parts: list["HeldOut"]) -> "HeldOut":
        fields = zip(*((part.z, part.y, part.weights) for part in parts), strict=True)
        return HeldOut(*(np.concatenate(field) for field in fields))


class Calibration(NamedTuple):
    """A correction of the logits, by which z becomes scale · z + shift."""

    scale: float = 1.0
    shift: float | Array = 0.0

    def applied_to(self, network: Network) -> Network:
        last, scale = network.architecture.n_layers - 1, np.float32(self.scale)
        weights, biases = network.weights[last] * scale, network.biases[last] * scale + self.shift
        changed = {f"weights.{last}": weights, f"biases.{last}": biases.astype(weights.dtype)}
        return Network(network.architecture, network.parameters | changed)


class Loss(ABC):
    tagged_by: ClassVar[str] = "name"
    name: ClassVar[str]  # also that of its formula in the kernels and the reference

    @property
    @abstractmethod
    def output(self) -> str:
        """The inverse link g = o(z), a lower-case name from `codes.Output`."""

    @property
    def objective(self) -> Objective:
        return Objective(self.name)

    @abstractmethod
    def row_losses(self, g: Array, y: Array) -> Array:
        """Each row's loss, from predictions (rows, outputs) and encoded targets."""

    def from_kernel(self, loss: float, outputs: int) -> float:
        """The kernels' loss on the scale of `row_losses`."""
        return loss

    def calibrated(
        self, held_out: HeldOut, start: Calibration | None = None
    ) -> tuple[float, Calibration]:
        """The best calibration, and the loss after it. From a `start` that is near, it is rough."""
        calibration = self._calibration(held_out)
        g = self.predictions(held_out.z, calibration)
        return self.mean(g, held_out.y, held_out.weights), calibration

    def _calibration(self, held_out: HeldOut) -> Calibration:
        return Calibration()

    def predictions(self, z: Array, calibration: Calibration) -> Array:
        with np.errstate(over="ignore"):
            return activation(self.output, calibration.scale * z + calibration.shift)

    def shifted(self, g: Array, offsets: Array) -> Array:
        """Predictions whose z is greater by `offsets`, under the identity or the log link."""
        if self.output == "exp":
            return g * np.exp(np.minimum(offsets, MOST_EXPONENT))
        return g + offsets

    def mean(self, g: Array, y: Array, weights: Array) -> float:
        return float(np.average(self.row_losses(g, y), weights=weights))
