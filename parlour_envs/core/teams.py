"""Teams: which seats play together. Partners are paid alike, but each sees only its own cards."""

import numbers
from collections.abc import Sequence
from typing import Any

from parlour_envs.core.options import brief
from parlour_envs.errors import InputError

Teams = tuple[tuple[int, ...], ...]


def checked_teams(declared: Any, players: int, title: str) -> Teams:
    """Return the teams that a game declared, each with its seats in order. With None, each seat is its own team."""
    if declared is None:
        return tuple((seat,) for seat in range(players))
    if not (isinstance(declared, Sequence) and all(map(_is_team, declared))):
        raise InputError(
            f"The teams of {title} must be tuples of seats, such as ((0, 2), (1, 3)), not {brief(declared)}."
        )
    teams = tuple(tuple(sorted(map(int, team))) for team in declared)
    if sorted(seat for team in teams for seat in team) != list(range(players)):
        raise InputError(
            f"With {players} players, the teams of {title} must hold each seat from 0 to {players - 1} once, but they "
            f"are {teams}. If the teams depend on the options, declare them as a function of the options."
        )
    if len(teams) == 1:
        raise InputError(
            f"{title} has only one team. For a game in which everyone cooperates, leave out `teams`, and declare "
            "zero_sum=False."
        )
    return teams


def _is_team(team: Any) -> bool:
    return isinstance(team, Sequence) and len(team) > 0 and all(isinstance(seat, numbers.Integral) for seat in team)


def team_sets(teams: Teams, seats: int) -> list[int]:
    """Return, for each of this many seats, the set of the seats in its team. A seat in no team gets the empty set."""
    sets = [0] * seats
    for team in teams:
        for seat in team:
            sets[seat] = sum(1 << member for member in team)
    return sets
