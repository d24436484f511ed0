"""The shares in which teams are mixed, from their predictions of the same held-out rows."""

import itertools

import numpy as np

from .._arrays import Array
from .._model.losses import Loss

_RESAMPLES, _BLOCKS, _PICKS = 64, 128, 12
_LEAST_SHARE = 0.04


def mixing_shares(predictions: Array, y: Array, weights: Array, loss: Loss) -> Array:
    """Greedy selection (Caruana et al., 2004), averaged over resamples of the rows.

    `predictions` is (teams, rows, outputs). Where a gap between teams may be chance, resamples
    disagree and the shares even out. A mix's loss is taken as the quadratic through the losses
    of each team and of each pair's mean, which for the squared error is exact.
    """
    count, rng = len(predictions), np.random.default_rng(0)
    blocks = np.arange(len(y)) % _BLOCKS
    halfway = np.zeros((count, count, _BLOCKS))
    for a, b in itertools.combinations_with_replacement(range(count), 2):
        losses = weights * loss.row_losses((predictions[a] + predictions[b]) / 2, y)
        halfway[a, b] = halfway[b, a] = np.bincount(
            blocks, np.nan_to_num(losses, nan=1e30), _BLOCKS
        )
    halfway = np.einsum("abk,rk->rab", halfway, rng.exponential(size=(_RESAMPLES, _BLOCKS)))
    alone = np.einsum("raa->ra", halfway)
    form = 2 * halfway - (alone[:, :, None] + alone[:, None]) / 2
    picks = np.zeros((_RESAMPLES, count))
    for _ in range(_PICKS):
        added = 2 * np.einsum("rab,rb->ra", form, picks) + alone
        picks[np.arange(_RESAMPLES), added.argmin(axis=1)] += 1
    shares = picks.mean(axis=0) / _PICKS
    shares[shares < min(_LEAST_SHARE, shares.max())] = 0
    return shares / shares.sum()
