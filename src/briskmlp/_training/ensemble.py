"""Joining trained networks into one ensemble: a calibration and a share for each team."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._model.ensemble import Ensemble
from .._model.losses import Calibration, HeldOut, Loss
from .._model.losses.classification import LogLoss
from .derived.features import widened, with_features
from .member import Member
from .mixing import mixing_shares
from .monotone import projected
from .problem import Problem

_HALF_TRUSTED_ROWS = 8
_LEAST_HELD_OUT_SHARE = 0.6


@dataclass(frozen=True)
class Team:
    """Networks of one recipe, which hold out different folds."""

    members: list[Member]
    calibration: Calibration
    share: float


@dataclass(frozen=True)
class Joined:
    ensemble: Ensemble
    members: list[Member]  # those in the ensemble
    rows: Array  # those that some of them held out, if that is known
    held_out: Array  # (rows, outputs): the mix of those networks' predictions


def join(members: Sequence[Member], problem: Problem) -> Joined:
    loss, own = problem.target.loss, problem.encoder
    kept = [(m, team) for team in teams_of(members, loss) if team.share for m in team.members]
    features = dict.fromkeys(each for member, _ in kept for each in member.features)
    encoder = with_features(own, sorted(features, key=lambda each: each.rank))
    networks, shares = [], tuple(team.share / len(team.members) for _, team in kept)
    for member, team in kept:
        network = team.calibration.applied_to(projected(member.network, member.recipe.signs))
        networks.append(widened(network, with_features(own, member.features), encoder))
    ensemble = Ensemble(encoder, tuple(networks), shares)
    return Joined(ensemble, [member for member, _ in kept], *_held_out_mix(kept, problem))


def _held_out_mix(kept: list[tuple[Member, Team]], problem: Problem) -> tuple[Array, Array]:
    """Only of rows that the weightier teams held out, as the others' errors may be far larger."""
    known = [(team, m.held, m.held_out) for m, team in kept if m.held is not None and m.held_out]
    size = max((held.max() + 1 for _, held, _ in known), default=0)
    sums, totals = np.zeros((size, problem.target.n_outputs)), np.zeros((size, 1))
    for team, held, held_out in known:
        twins = sum(np.array_equal(other.held, held) for other in team.members)  # type: ignore[arg-type]
        sums[held] += (
            team.share / twins * problem.target.loss.predictions(held_out.z, team.calibration)
        )
        totals[held] += team.share / twins
    rows = np.flatnonzero(totals > _LEAST_HELD_OUT_SHARE * totals.max(initial=0))
    return rows, sums[rows] / totals[rows]


def teams_of(members: Sequence[Member], loss: Loss) -> list[Team]:
    """Shares go by the folds that all teams have held out."""
    by_team: dict[int, list[Member]] = {}
    for member in _usable(members):
        by_team.setdefault(member.recipe.team, []).append(member)
    teams = list(by_team.values())
    checked = [[m.held_out for m in team if m.held_out] for team in teams]
    calibrations = [
        loss.calibrated(HeldOut.pooled(own))[1] if own else Calibration() for own in checked
    ]
    by_fold = [
        {m.recipe.fold: m.held_out for m in team if m.held_out and m.recipe.is_judged}
        for team in teams
    ]
    shares = np.array([len(team) for team in teams]) / sum(map(len, teams))
    if len(teams) > 1 and (folds := sorted(set.intersection(*map(set, by_fold)))):
        pooled = [HeldOut.pooled([own[fold] for fold in folds]) for own in by_fold]
        predictions = np.stack(list(map(loss.predictions, (p.z for p in pooled), calibrations)))
        shares = mixing_shares(predictions, pooled[0].y, pooled[0].weights, loss)
    if isinstance(loss, LogLoss):
        calibrations = list(map(_humbled, calibrations, checked))
    return list(map(Team, teams, calibrations, shares.tolist()))


def _humbled(calibration: Calibration, held_out: list[HeldOut]) -> Calibration:
    """A handful of rows agree with some moment of training by luck, so they earn little trust."""
    rows = sum(len(part.y) for part in held_out) or _HALF_TRUSTED_ROWS
    return Calibration(calibration.scale / (1 + (_HALF_TRUSTED_ROWS / rows) ** 2))


def _usable(members: Sequence[Member]) -> list[Member]:
    """A network that was cut short counts only if it is nearly as good as the best."""
    if not members:
        raise InputError("No network was trained in the time given; raise time_limit.")
    if all(member.diverged for member in members):
        raise InputError(
            f"Training diverged: the loss grew without bound. Lower learning_rate, which was "
            f"{members[0].recipe.rate:g}, or leave it to the preset."
        )
    members = [member for member in members if not member.diverged]
    lowest = min(member.loss for member in members)
    return [member for member in members if member.finished or member.loss <= 1.1 * lowest]
