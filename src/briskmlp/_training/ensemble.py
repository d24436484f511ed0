"""Joining trained networks into one ensemble: a calibration and a share for each bag."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._arrays import Array
from .._derived.features import narrowed, widened, with_features
from .._errors import InputError
from .._model.ensemble import Ensemble
from .._model.losses import Calibration, HeldOut, Loss
from .._model.losses.classification import LogLoss
from .._model.model import Model
from .._table.dataset import Dataset
from .forward import kernel_forward
from .learner import Member
from .monotone import projected
from .problem import Problem
from .source import RowSource, added

_HALF_TRUSTED_ROWS = 8
_LEAST_HELD_OUT_SHARE = 0.6
_RESAMPLES, _BLOCKS, _PICKS, _LEAST_SHARE = 64, 128, 12, 0.04
_RESAMPLE_SHAPE = 0.5  # of the blocks' gamma weights; 1 is the bootstrap, which chooses too boldly
_AVERAGED_AWAY = 0.4  # of a bag's own variance; the rest may be common to its networks
_MOST_SHARPENING, _ROWS_TO_SHARPEN = 0.45, 100  # a log of a factor, and the rows that earn half
_BALANCING_ROUNDS = 5  # one is exact, unless predictions are clipped


@dataclass(frozen=True)
class Bag:
    """Networks of one recipe, which hold out different folds."""

    members: list[Member]
    calibration: Calibration
    share: float
    variance: float = math.inf  # the share of a network's loss that averaging many takes off


@dataclass(frozen=True)
class Joined:
    ensemble: Ensemble
    members: list[Member]  # those in the ensemble
    rows: Array  # those that some of them held out, if that is known
    held_out: Array  # (rows, outputs): the mix of those networks' predictions


def join(members: Sequence[Member], problem: Problem) -> Joined:
    loss, own = problem.target.loss, problem.encoder
    bags = [bag for bag in bags_of(members, loss) if bag.share]
    bags = sharpened(bags, loss) if problem.target.classifies else bags
    kept = [(member, bag) for bag in bags for member in bag.members]
    features = dict.fromkeys(each for member, _ in kept for each in member.features)
    encoder = with_features(own, sorted(features, key=lambda each: each.rank))
    networks, shares = [], tuple(bag.share / len(bag.members) for _, bag in kept)
    for member, bag in kept:
        network = bag.calibration.applied_to(projected(member.network, member.recipe.signs))
        network = narrowed(network) if member.recipe.ignored else network
        networks.append(widened(network, with_features(own, member.features), encoder))
    ensemble = Ensemble(encoder, tuple(networks), shares)
    return Joined(ensemble, [member for member, _ in kept], *held_out_mix(kept, problem))


def sharpened(bags: list[Bag], loss: Loss) -> list[Bag]:
    """The bags with a lower temperature, as a mean of calibrated probabilities is too timid.

    Networks that held out the same fold show by how much. A mix of k of them shows 1 - 1/k of the
    effect that the whole ensemble has.
    """
    by_split: dict[int, list[tuple[float, float, HeldOut]]] = {}
    for bag in bags:
        for member in bag.members:
            if member.held_out:
                own = bag.share / len(bag.members), bag.calibration.scale, member.held_out
                by_split.setdefault(member.recipe.split, []).append(own)
    steps, losses, effects = np.array([0, 0.5, 1]) * _MOST_SHARPENING, [], []
    for shares, scales, held in (zip(*own, strict=True) for own in by_split.values() if own[1:]):
        mix, rows = np.divide(shares, sum(shares)), held[0]
        effects.append(1 - mix @ mix)
        for factor in np.exp(steps):
            each = (
                loss.predictions(h.z, Calibration(factor * s))
                for h, s in zip(held, scales, strict=True)
            )
            losses.append(loss.mean(sum(map(np.multiply, mix, each)), rows.y, rows.weights))
    if not effects:
        return bags
    bend, slope, _ = np.polyfit(steps, np.reshape(losses, (-1, 3)).mean(axis=0), 2)
    rows = sum(len(own[0][2].y) for own in by_split.values() if own[1:])
    best = -slope / (2 * max(bend, 1e-12)) / max(np.mean(effects), 0.5)
    factor = np.exp(np.clip(best, 0, _MOST_SHARPENING) * rows / (rows + _ROWS_TO_SHARPEN))
    return [replace(bag, calibration=Calibration(factor * bag.calibration.scale)) for bag in bags]


def held_out_mix(kept: list[tuple[Member, Bag]], problem: Problem) -> tuple[Array, Array]:
    """The rows that the weightier bags held out, and the mix of their predictions for those."""
    known = [(bag, m.held, m.held_out) for m, bag in kept if m.held_out]
    size = max((held.max() + 1 for _, held, _ in known), default=0)
    sums, totals = np.zeros((size, problem.target.n_outputs)), np.zeros((size, 1))
    for bag, held, held_out in known:
        twins = sum(np.array_equal(other.held, held) for other in bag.members)
        sums[held] += (
            bag.share / twins * problem.target.loss.predictions(held_out.z, bag.calibration)
        )
        totals[held] += bag.share / twins
    rows = np.flatnonzero(totals > _LEAST_HELD_OUT_SHARE * totals.max(initial=0))
    return rows, sums[rows] / totals[rows]


def bags_of(members: Sequence[Member], loss: Loss) -> list[Bag]:
    """Sort members into calibrated bags, whose shares go by the folds that all held out."""
    by_bag: dict[int, list[Member]] = {}
    for member in usable(members):
        by_bag.setdefault(member.recipe.bag, []).append(member)
    bags = list(by_bag.values())
    if members[0].recipe.is_plain:
        return [Bag(bags[0], Calibration(), 1.0)]
    checked = [[m.held_out for m in bag if m.held_out] for bag in bags]
    calibrations = [
        loss.calibrated(HeldOut.pooled(own))[1] if own else Calibration() for own in checked
    ]
    by_fold = [
        {m.recipe.split: m.held_out for m in bag if m.held_out and m.recipe.is_validated}
        for bag in bags
    ]
    shares = np.array([len(bag) for bag in bags]) / sum(map(len, bags))
    variances = np.full(len(bags), math.inf)
    if len(bags) > 1 and (folds := sorted(set.intersection(*map(set, by_fold)))):
        pooled = [HeldOut.pooled([own[fold] for fold in folds]) for own in by_fold]
        predictions = np.stack(list(map(loss.predictions, (p.z for p in pooled), calibrations)))
        shares, variances = mixing_shares(predictions, pooled[0].y, pooled[0].weights, loss)
    if isinstance(loss, LogLoss):
        calibrations = list(map(_shrunk, calibrations, checked))
    return list(map(Bag, bags, calibrations, shares.tolist(), variances.tolist()))


def _shrunk(calibration: Calibration, held_out: list[HeldOut]) -> Calibration:
    """A calibration with shrinkage, as a handful of rows agree with some moment by luck."""
    rows = sum(len(part.y) for part in held_out) or _HALF_TRUSTED_ROWS
    return Calibration(calibration.scale / (1 + (_HALF_TRUSTED_ROWS / rows) ** 2))


def usable(members: Sequence[Member]) -> list[Member]:
    """The members that did not diverge, and either finished or are nearly as good as the best."""
    if not members:
        raise InputError("No network was trained in the time given; raise time_limit.")
    if all(member.has_diverged for member in members):
        raise InputError(
            f"Training diverged: the loss grew without bound. Lower "
            f"learning_rate={members[0].recipe.rate:g}, or leave it to the preset."
        )
    members = [member for member in members if not member.has_diverged]
    lowest = min(member.loss for member in members)
    return [member for member in members if member.finished or member.loss <= 1.1 * lowest]


def mixing_shares(predictions: Array, y: Array, weights: Array, loss: Loss) -> tuple[Array, Array]:
    """Each bag's share and `variance`, by greedy selection (Caruana et al., 2004) on resamples.

    `predictions` is (bags, rows, outputs). Where a gap between bags may be chance, resamples
    disagree and the shares even out. A mix's loss is taken as the quadratic through the losses
    of each bag and of each pair's mean, which for the squared error is exact.
    """
    count, rng = len(predictions), np.random.default_rng(0)
    blocks = np.arange(len(y)) % _BLOCKS
    halfway = np.zeros((count, count, _BLOCKS))
    for a, b in itertools.combinations_with_replacement(range(count), 2):
        losses = weights * loss.row_losses((predictions[a] + predictions[b]) / 2, y)
        halfway[a, b] = halfway[b, a] = np.bincount(
            blocks, np.nan_to_num(losses, nan=1e30), _BLOCKS
        )
    alone = np.einsum("aak->ak", halfway)
    form = 2 * halfway - (alone[:, None] + alone) / 2  # (bags, bags, blocks)
    total = form.sum(axis=2)
    form = np.einsum("abk,rk->rab", form, rng.gamma(_RESAMPLE_SHAPE, size=(_RESAMPLES, _BLOCKS)))
    variances = _own_variances(total)
    if count > 2:
        # A held-out row meets one network of a bag, and a new row the mean of all of them.
        form -= _AVERAGED_AWAY * _RESAMPLE_SHAPE * np.diag(variances)
    alone = np.einsum("raa->ra", form)
    picks = np.zeros((_RESAMPLES, count))
    for _ in range(_PICKS):
        added = 2 * np.einsum("rab,rb->ra", form, picks) + alone
        picks[np.arange(_RESAMPLES), added.argmin(axis=1)] += 1
    shares = picks.mean(axis=0) / _PICKS
    shares[shares < min(_LEAST_SHARE, shares.max())] = 0
    return shares / shares.sum(), variances / np.maximum(np.diag(total), 1e-300)


def _own_variances(form: Array) -> Array:
    """The part of each bag's loss that it has in common with no two others: a three-cornered hat.

    `form` is the quadratic that gives a mix's loss from its shares.
    """
    alone, count = np.diag(form), len(form)
    distances = alone[:, None] + alone - 2 * form
    if count < 3:
        return distances.max(axis=1).clip(0) / 2
    a, b, c = np.ogrid[:count, :count, :count]
    corners = (distances[a, b] + distances[a, c] - distances[b, c]) / 2
    return np.where((a != b) & (a != c) & (b != c), corners, np.inf).min(axis=(1, 2)).clip(0)


def balanced(
    model: Model, joined: Joined, source: RowSource, sample: Dataset, n_jobs: int | None
) -> tuple[Model, Joined]:
    """A log-link model and its held-out predictions, scaled so that its training rows add up.

    Held-out folds cannot settle this: under a heavy tail, most of them lack the largest amounts.
    """
    totals = source.parts.reduce(lambda _, part: _totals(part.y, part), added)
    assert totals is not None
    g = model.ensemble.outputs(sample.table, partial(kernel_forward, n_jobs))
    wanted, factor = totals[1] / totals[0], np.ones(g.shape[1])
    for _ in range(_BALANCING_ROUNDS):
        weight, total = _totals(model.decoded(factor * g, sample.table), sample)
        is_known = (wanted > 0) & (total > 0)
        factor *= np.divide(wanted * weight, total, out=np.ones_like(total), where=is_known)
    networks = map(Calibration(shift=np.log(factor)).applied_to, model.ensemble.networks)
    ensemble = replace(model.ensemble, networks=tuple(networks))
    return replace(model, ensemble=ensemble), replace(joined, held_out=factor * joined.held_out)


def _totals(values: Array, rows: Dataset) -> Array:
    """For each target, the weight of the rows that have it, and their weighted sum of `values`."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    is_known = ~np.isnan(rows.y.reshape(len(rows), -1))
    return np.array(
        [weights @ is_known, weights @ np.where(is_known, values.reshape(is_known.shape), 0)]
    )
