"""Held-out loss of a network's logits, and the temperature that makes probabilities honest."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from .._arrays import Array
from .._network.architecture import Network

_SHARPNESS_RANGE = (0.05, 8.0)


@dataclass(frozen=True)
class HeldOut:
    z: Array  # (rows, outputs)
    y: Array  # (rows, targets), or (rows, 1) class numbers
    weights: Array  # (rows,)

    @staticmethod
    def pooled(parts: list["HeldOut"]) -> "HeldOut":
        fields = zip(*((part.z, part.y, part.weights) for part in parts), strict=True)
        return HeldOut(*(np.concatenate(field) for field in fields))

    def squared_error(self) -> float:
        return float(np.average(np.square(self.z - self.y).mean(axis=1), weights=self.weights))

    def log_loss(self, start: float = 1.0, steps: int = 12) -> tuple[float, float]:
        """(loss, s) for the factor s on z, 1 / temperature, at which the loss is lowest.

        As in Platt's scaling, targets are softened by about one row's worth, so that a set with
        no mistakes does not sharpen without end.
        """
        z = np.hstack([np.zeros_like(self.z), self.z]) if self.z.shape[1] == 1 else self.z
        z, shares = np.ascontiguousarray(z.T), self.weights / self.weights.sum()  # (classes, rows)
        true = np.take_along_axis(z, self.y.T.astype(np.intp), axis=0)[0]
        doubt = 1 / (len(true) + 2)
        aim = (((1 - doubt) * true + doubt * z.mean(axis=0)) * shares).sum()
        sharpness = start
        for remaining in reversed(range(steps)):  # Newton's method; the loss is convex in s
            logs = log_softmax(np.float32(sharpness) * z, axis=0)
            p = np.exp(logs)
            mean = (p * z).sum(axis=0)
            curvature = ((p * np.square(z - mean)).sum(axis=0) * shares).sum()
            change = ((mean * shares).sum() - aim) / max(curvature, 1e-12)
            moved = np.clip(sharpness - change, sharpness / 2, sharpness * 2).clip(
                *_SHARPNESS_RANGE
            )
            if not remaining or not abs(moved - sharpness) > 0.02 * sharpness:
                break
            sharpness = float(moved)
        chosen = np.take_along_axis(logs, self.y.T.astype(np.intp), axis=0)[0]
        return -float((chosen * shares).sum()), sharpness


def sharpened(network: Network, sharpness: float) -> Network:
    """The same network with its logits multiplied."""
    last = network.architecture.n_layers - 1
    names = (f"weights.{last}", f"biases.{last}")
    scaled = {name: network.parameters[name] * np.float32(sharpness) for name in names}
    return Network(network.architecture, network.parameters | scaled)
