"""Joining trained networks into one ensemble: a calibration and a share for each team."""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._model.ensemble import Ensemble
from .._model.losses import Calibration, HeldOut, Loss
from .member import Member
from .problem import Problem

_PICKS = 12


def join(members: Sequence[Member], problem: Problem) -> Ensemble:
    by_team: dict[int, list[Member]] = {}
    for member in _usable(members):
        by_team.setdefault(member.recipe.team, []).append(member)
    teams, loss = list(by_team.values()), problem.target.loss
    calibrations = [_calibration(team, loss) for team in teams]
    shares = _team_shares(teams, calibrations, loss)
    weighted = [
        (calibration.applied_to(member.network), float(share) / len(team))
        for team, calibration, share in zip(teams, calibrations, shares, strict=True)
        for member in team
        if share > 0
    ]
    networks, member_shares = zip(*weighted, strict=True)
    return Ensemble(problem.encoder, networks, member_shares)


def _usable(members: Sequence[Member]) -> list[Member]:
    """A network that was cut short counts only if it is nearly as good as the best."""
    if not members:
        raise InputError("No network was trained in the time given; raise time_limit.")
    lowest = min(member.loss for member in members)
    return [member for member in members if member.finished or member.loss <= 1.1 * lowest]


def _calibration(team: list[Member], loss: Loss) -> Calibration:
    held_out = [member.held_out for member in team if member.held_out]
    return loss.calibrated(HeldOut.pooled(held_out))[1] if held_out else Calibration()


def _team_shares(teams: list[list[Member]], calibrations: list[Calibration], loss: Loss) -> Array:
    """Greedy selection with replacement (Caruana et al., 2004) on the folds that all teams have."""
    by_fold = [{m.recipe.fold: m.held_out for m in team if m.held_out} for team in teams]
    folds = sorted(set.intersection(*map(set, by_fold)))
    if len(teams) == 1 or not folds:
        sizes = np.array([len(team) for team in teams])
        return sizes / sizes.sum()
    pooled = [HeldOut.pooled([held_out[fold] for fold in folds]) for held_out in by_fold]
    predictions = np.stack(list(map(loss.predictions, (each.z for each in pooled), calibrations)))

    def mixed_loss(counts: Array) -> float:
        mixed = np.tensordot(counts / counts.sum(), predictions, 1)
        return loss.mean(mixed, pooled[0].y, pooled[0].weights)

    counts = np.zeros(len(teams))
    for _ in range(_PICKS):
        counts = min(counts + np.eye(len(teams)), key=mixed_loss)
    return counts / _PICKS
