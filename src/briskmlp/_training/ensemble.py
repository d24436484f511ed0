"""Joining a bag's members into one model."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

from .._arrays import Array
from .._errors import InputError
from .._model.encoder import Encoder
from .._model.model import Model
from .._model.target import ClassTarget, RegressionTarget
from .calibration import HeldOut, sharpened
from .member import Member

_PICKS = 12


def join(
    members: Sequence[Member], encoder: Encoder, target: ClassTarget | RegressionTarget
) -> Model:
    """Each team gets one temperature, fitted on all its held-out logits, and one share."""
    teams: dict[int, list[Member]] = {}
    for member in _usable(members):
        teams.setdefault(member.recipe.team, []).append(member)
    is_classifier = isinstance(target, ClassTarget)
    sharpness = [_sharpness(team) if is_classifier else 1.0 for team in teams.values()]
    shares = _team_shares(list(teams.values()), sharpness, is_classifier)
    weighted = [
        (sharpened(member.network, factor), float(share) / len(team))
        for team, factor, share in zip(teams.values(), sharpness, shares, strict=True)
        for member in team
        if share > 0
    ]
    networks, member_shares = zip(*weighted, strict=True)
    return Model(encoder, networks, member_shares, target)


def _usable(members: Sequence[Member]) -> list[Member]:
    """A member that was cut short counts only if it is nearly as good as the best."""
    if not members:
        raise InputError("No network was trained in the time given; raise time_limit.")
    lowest = min(member.loss for member in members)
    return [member for member in members if member.finished or member.loss <= 1.1 * lowest]


def _sharpness(team: list[Member]) -> float:
    held_out = [member.held_out for member in team if member.held_out]
    return HeldOut.pooled(held_out).log_loss()[1] if held_out else 1.0


def _team_shares(teams: list[list[Member]], sharpness: list[float], is_classifier: bool) -> Array:
    """Greedy selection with replacement (Caruana et al., 2004) on the folds that all teams have."""
    by_fold = [{m.recipe.fold: m.held_out for m in team if m.held_out} for team in teams]
    folds = sorted(set.intersection(*map(set, by_fold)))
    if len(teams) == 1 or not folds:
        sizes = np.array([len(team) for team in teams])
        return sizes / sizes.sum()
    pooled = [HeldOut.pooled([held_out[fold] for fold in folds]) for held_out in by_fold]
    # (teams, rows, k): the true class's probability, or the errors. Both mix linearly.
    results = np.stack(
        [
            _chance_of_truth(held_out, factor) if is_classifier else held_out.z - held_out.y
            for held_out, factor in zip(pooled, sharpness, strict=True)
        ]
    )

    def loss(counts: Array) -> float:
        mixed = np.tensordot(counts / counts.sum(), results, 1)
        terms = -np.log(mixed.clip(1e-7)) if is_classifier else mixed**2
        return float(terms.mean(axis=1) @ pooled[0].weights)

    counts = np.zeros(len(teams))
    for _ in range(_PICKS):
        counts = min(counts + np.eye(len(teams)), key=loss)
    return counts / _PICKS


def _chance_of_truth(held_out: HeldOut, sharpness: float) -> Array:
    z = sharpness * held_out.z
    if z.shape[1] == 1:
        return expit(np.where(held_out.y > 0, z, -z))
    return np.take_along_axis(softmax(z, axis=1), held_out.y.astype(np.intp), axis=1)
