"""What the argument `opponents` means. Every env, the collector and training read it through `OpponentMix`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from parlour_envs.core.options import Allowed, brief
from parlour_envs.core.records import Doubles, Flags, Ints
from parlour_envs.errors import InputError
from parlour_envs.seating.lineup import Lineup, agents_in, map_agents
from parlour_envs.utils.checks import as_list

SELF = "self"  # as an opponent, the learner's own policy
LEARNER = -1  # in an array of agents' indices, a seat that the learner plays
_MOST_SEATS = 64  # a set of seats is one 64-bit integer
_WEIGHT = Allowed("", float, 0, 1e12)


def is_self(agent: Any) -> bool:
    return isinstance(agent, str) and agent.strip().lower() == SELF


class OpponentMix:
    """The choices of opponents that a learner can meet, and how often it meets each.

    A choice is a `Lineup`, or a single agent that takes all the other seats. `None` stands for random play, and
    `"self"` for the learner. Each game draws one choice.

    A choice's share is its share of the learner's episodes, where an episode is one learning seat's part in one game.
    A game of self-play among four seats gives four episodes, so it is drawn a quarter as often as its share says.
    Otherwise self-play would drown out the other choices.

    In a game with teams, a learner that can hold several seats takes one whole team against a single agent.

    Args:
        opponents: One choice, a list of choices with equal weights, or a dict from each choice to its weight.
        weights: The weights of a list's choices, if they are not equal.
    """

    def __init__(self, opponents: Any, weights: Sequence[Any] | Doubles = ()) -> None:
        if isinstance(opponents, Mapping):
            weights = list(opponents.values())
            opponents = list(opponents)
        self.choices = [map_agents(_random_for_none, choice) for choice in as_list(opponents)]
        self.is_weighted = len(weights) > 0
        self.shares = _shares_of(self.choices, weights)
        self.num_players = _table_size(self.choices)
        members = [agent for choice in self.choices for agent in agents_in(choice)]
        self.agents = [agent for agent in members if not is_self(agent)]
        self.has_self = len(self.agents) < len(members)

    def loaded(self, load: Callable[[Any], Any]) -> "OpponentMix":
        """The same mix, with `load` applied to every agent other than `"self"`."""

        def load_other(agent: Any) -> Any:
            return SELF if is_self(agent) else load(agent)

        weights = self.shares if self.is_weighted else ()
        return OpponentMix([map_agents(load_other, choice) for choice in self.choices], weights)

    def replaced(self, opponents: Any) -> "OpponentMix":
        """A mix with other agents. A list must line up with these choices, since it takes over their weights."""
        given = opponents if isinstance(opponents, OpponentMix) else OpponentMix(opponents)
        if given.is_weighted:
            return given
        if not np.array_equal(given.agent_indices, self.agent_indices):
            raise InputError(
                f'Give one entry for each of the present opponents, with "self" in the same places. '
                f"They are now {brief(self.choices)}."
            )
        return OpponentMix(given.choices, self.shares)

    def check_table_sizes(self, sizes: Sequence[int]) -> None:
        """Refuse tables that the lineups do not fit."""
        for size in sizes:
            if self.num_players not in (None, size):
                raise InputError(
                    f"A Lineup of {self.num_players - 1} opponents needs tables of {self.num_players} players, "
                    f"but some of these games have {size}."
                )

    def draw(self, points: Doubles, players: Ints, team_sizes: Doubles | None = None) -> Ints:
        """Turn a random number from 0 to 1 into the index of a choice, for each of some games.

        Args:
            points: The random numbers.
            players: The number of players in each game.
            team_sizes: If the learner takes a whole team, the mean size of a team in each game.
        """
        if team_sizes is None:
            bounds = self._cumulative_chances[players - 1]
        else:
            episodes = np.where(self.is_single_agent, team_sizes[:, None], self._episodes_per_game[players - 1])
            bounds = (self.shares / episodes).cumsum(axis=1)
        return (bounds[:, :-1] <= points[:, None] * bounds[:, -1:]).sum(axis=1)

    def seat(self, drawn: Ints, players: Ints, learner_seats: Ints, width: int) -> Ints:
        """Who plays each seat of some games, as an array [games, width] of indices into `agents`, or `LEARNER`."""
        places_left = (np.arange(width) - learner_seats[:, None]) % players[:, None]
        return self.agent_indices[drawn[:, None], places_left]

    @functools.cached_property
    def agent_indices(self) -> Ints:
        """For each choice, who sits 0, 1, 2 and more places to the left of the learner."""
        indices = np.full((len(self.choices), _MOST_SEATS), LEARNER)
        next_index = 0
        for row, choice in zip(indices, self.choices, strict=True):
            for place, agent in enumerate(agents_in(choice), 1):
                if is_self(agent):
                    continue
                row[place if isinstance(choice, Lineup) else slice(1, None)] = next_index
                next_index += 1
        return indices

    @functools.cached_property
    def is_single_agent(self) -> Flags:
        """For each choice, whether it is one agent, and so is neither a lineup nor `"self"`."""
        return np.array([not (isinstance(choice, Lineup) or is_self(choice)) for choice in self.choices])

    @functools.cached_property
    def _episodes_per_game(self) -> Ints:
        """The learner's number of seats under each choice. Row `n - 1` is for a table of `n` players."""
        return (self.agent_indices == LEARNER).cumsum(axis=1).T

    @functools.cached_property
    def _cumulative_chances(self) -> Doubles:
        """Row `n - 1` is for a table of `n` players. The rows are not normalised."""
        return (self.shares / self._episodes_per_game).cumsum(axis=1)


def refuse_self(opponents: OpponentMix) -> None:
    """For an env, which gives the learner one seat and does not know its policy."""
    if opponents.has_self:
        raise InputError(
            'An env needs agents as opponents, not "self". For self-play, use parlour_train.collector, '
            "or put parlour_agents.from_sb3(model, game) among the opponents."
        )


def _random_for_none(agent: Any) -> Any:
    return "random" if agent is None else agent


def as_shares(weights: Sequence[Any] | Doubles, names: Sequence[str], what: str = "opponent") -> Doubles:
    """Check the weights of some agents, and scale them to sum to 1. `names` says whose they are in an error."""
    pairs = zip(names, weights, strict=True)
    checked = np.array([_WEIGHT.check(f"The weight of {name}", weight) for name, weight in pairs])
    if not checked.any():
        raise InputError(f"At least one {what} needs a weight above 0.")
    return checked / checked.sum()


def _shares_of(choices: Sequence[Any], weights: Sequence[Any] | Doubles) -> Doubles:
    """The share of each of these choices. With no weights, the shares are equal."""
    if not choices:
        raise InputError("opponents must hold at least one agent.")
    if len(weights) == 0:
        weights = [1] * len(choices)
    if len(weights) != len(choices):
        raise InputError(
            f"There are {len(choices)} opponents, but {len(weights)} weights or shares. Give one for each."
        )
    return as_shares(weights, [brief(choice) for choice in choices])


def _table_size(choices: Sequence[Any]) -> int | None:
    """The number of players that the lineups imply, counting the learner. It is None if there is no lineup."""
    lengths = sorted({len(choice) for choice in choices if isinstance(choice, Lineup)})
    if len(lengths) > 1:
        raise InputError(f"Every Lineup among the opponents must have the same length, but these have {lengths}.")
    return lengths[0] + 1 if lengths else None
