"""A lineup says which agent sits in which seat."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from parlour_envs.core.options import brief
from parlour_envs.errors import InputError


class Lineup:
    """One agent for each seat, going left round the table.

    In a match, a lineup fills the whole table. As `opponents`, it leaves out the learner, and starts with the seat on
    the learner's left. In both cases its length sets the option `num_players`.

    Args:
        *agents: The agents, in order. Each is anything that `parlour_agents.load` takes, except that
            `parlour_envs.single_agent` needs agents that are already loaded.

    Raises:
        InputError: If no agent is given, or if one of the arguments is a list, a dict or another lineup.
    """

    def __init__(self, *agents: Any) -> None:
        if not agents:
            raise InputError("A Lineup needs at least one agent, as in Lineup('ppo', 'random').")
        for agent in agents:
            if isinstance(agent, list | tuple | Mapping | Lineup):
                raise InputError(
                    f"Each argument of Lineup is the agent for one seat, as in Lineup('ppo', 'random'), "
                    f"not {brief(agent)}. To seat a list of agents, write Lineup(*agents)."
                )
        self._agents = agents

    def __len__(self) -> int:
        return len(self._agents)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._agents)

    def __getitem__(self, place: int) -> Any:
        return self._agents[place]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lineup) and self._agents == other._agents

    def __hash__(self) -> int:
        return hash(self._agents)

    def __repr__(self) -> str:
        return f"Lineup({', '.join(map(repr, self._agents))})"


def agents_in(choice: Any) -> list[Any]:
    """The agents of a lineup, or a single agent in a list of its own."""
    return list(choice) if isinstance(choice, Lineup) else [choice]


def map_agents(function: Callable[[Any], Any], choice: Any) -> Any:
    """Apply a function to a single agent, or to each agent of a lineup."""
    return Lineup(*map(function, choice)) if isinstance(choice, Lineup) else function(choice)


def with_num_players(options: Mapping[str, Any], seats: int | None) -> dict[str, Any]:
    """The options of a game, with `num_players` set to the number of seats that a lineup implies, if there is one."""
    if seats is None:
        return dict(options)
    asked = options.get("num_players", seats)
    if asked != seats:
        raise InputError(
            f"The Lineup makes a table of {seats} players, but num_players is {brief(asked)}. "
            "Leave num_players out, or change the Lineup."
        )
    return {**options, "num_players": seats}


def agents_by_seat(choice: Any, players: int, open_seat: int | None) -> dict[int, Any]:
    """Seat a lineup going left from `open_seat`, or seat a single agent everywhere else.

    The open seat belongs to a learner or a person. Without one, the agents fill the table from seat 0.
    """
    if open_seat is None:
        seats = list(range(players))
    else:
        seats = [(open_seat + places) % players for places in range(1, players)]
    if isinstance(choice, Lineup):
        return dict(zip(seats, choice, strict=True))
    return dict.fromkeys(seats, choice)
