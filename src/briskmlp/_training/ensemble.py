"""Joining trained networks into one ensemble: a calibration and a share for each team."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._model.ensemble import Ensemble
from .._model.losses import Calibration, HeldOut, Loss
from .derived.features import widened, with_features
from .member import Member
from .mixing import mixing_shares
from .monotone import projected
from .problem import Problem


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
        network = team.calibration.applied_to(projected(member.network, member.recipe.directions))
        networks.append(widened(network, with_features(own, member.features), encoder))
    size = max(0 if member.held is None else member.held.max(initial=0) for member, _ in kept) + 1
    sums, totals = np.zeros((size, problem.target.n_outputs)), np.zeros((size, 1))
    for (member, team), share in zip(kept, shares, strict=True):
        if member.held_out and member.held is not None:
            sums[member.held] += share * loss.predictions(member.held_out.z, team.calibration)
            totals[member.held] += share
    rows, ensemble = np.flatnonzero(totals), Ensemble(encoder, tuple(networks), shares)
    return Joined(ensemble, [member for member, _ in kept], rows, sums[rows] / totals[rows])


def teams_of(members: Sequence[Member], loss: Loss) -> list[Team]:
    """Shares go by the folds that all teams have held out."""
    by_team: dict[int, list[Member]] = {}
    for member in _usable(members):
        by_team.setdefault(member.recipe.team, []).append(member)
    teams = list(by_team.values())
    by_fold = [{m.recipe.fold: m.held_out for m in team if m.held_out} for team in teams]
    calibrations = [
        loss.calibrated(HeldOut.pooled(list(own.values())))[1] if own else Calibration()
        for own in by_fold
    ]
    shares = np.array([len(team) for team in teams]) / sum(map(len, teams))
    if len(teams) > 1 and (folds := sorted(set.intersection(*map(set, by_fold)))):
        pooled = [HeldOut.pooled([own[fold] for fold in folds]) for own in by_fold]
        predictions = np.stack(list(map(loss.predictions, (p.z for p in pooled), calibrations)))
        shares = mixing_shares(predictions, pooled[0].y, pooled[0].weights, loss)
    return list(map(Team, teams, calibrations, shares.tolist()))


def _usable(members: Sequence[Member]) -> list[Member]:
    """A network that was cut short counts only if it is nearly as good as the best."""
    if not members:
        raise InputError("No network was trained in the time given; raise time_limit.")
    lowest = min(member.loss for member in members)
    return [member for member in members if member.finished or member.loss <= 1.1 * lowest]
