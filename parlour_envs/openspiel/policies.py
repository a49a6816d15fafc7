"""An OpenSpiel policy as one of our agents, and one of our agents as an OpenSpiel policy."""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np
from open_spiel.python.policy import Policy

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, brief
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandle
from parlour_envs.openspiel.games import FullGame, SmallGame, SpielGame, State, load
from parlour_envs.registry import find_game
from parlour_envs.seating.actors import ask, ask_probabilities, check_agent, sample_actions
from parlour_envs.trees.seat_handles import handles_at
from parlour_envs.trees.walking import tree_options


def _unseen(*_: Any) -> NoReturn:
    raise InputError("At our table a policy sees only its own seat's view, and cannot step the state.")


class _Glimpse:
    """As much of a position as one seat knows."""

    payoffs = None

    def __init__(self, game: Game, handle: SeatHandle, observation: Floats, mask: Bytes) -> None:
        self.game, self._handle, self._view = game, handle, (observation[None], mask[None])
        self.movers = [int(handle.name.rpartition("_")[2])]

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getattr__(self, name: str) -> NoReturn:
        _unseen()

    def view(self, seat: int) -> tuple[Floats, Bytes]:
        return self._view if seat in self.movers else _unseen()

    def legal(self, seat: int) -> list[int]:
        return np.flatnonzero(self.view(seat)[1]).tolist()

    def information_state(self, seat: int) -> str:
        return self._handle.information_state() if seat in self.movers else _unseen()


class _SeatState(State):
    def __init__(self, game: SpielGame, glimpse: _Glimpse) -> None:
        super().__init__(game)
        self.at = glimpse

    def current_player(self) -> int:
        return self.at.movers[0]

    clone = child = history = history_str = _apply_action = _apply_actions = _unseen


@functools.lru_cache(maxsize=16)
def _loaded(game: Game, options: BaseOptions) -> SpielGame:
    return load(game, **options.as_json())


class PolicyAgent:
    remembers = True

    def __init__(self, policy: Any, game: Game) -> None:
        self.policy, self.game, self.name = policy, game, type(policy).__name__

    def probabilities(self, observations: Floats, masks: Bytes, seats: Sequence[SeatHandle]) -> Doubles:
        chances, own = np.zeros(masks.shape), getattr(self.policy, "game", None)
        for row, handle in enumerate(seats):
            options = tree_options(handle.options)
            if isinstance(own, SmallGame) and own.options != options:
                theirs, ours = own.options.as_json(whole=True), options.as_json(whole=True)
                differing = ", ".join(f"{name}={value}" for name, value in theirs.items() if ours[name] != value)
                raise InputError(f"This policy was made for {differing}, so it must play with those options.")
            state = _SeatState(_loaded(self.game, options), _Glimpse(self.game, handle, observations[row], masks[row]))
            for action, chance in self.policy.action_probabilities(state).items():
                chances[row, action] = chance
        return chances

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, seats: Sequence[SeatHandle]) -> Ints:
        return sample_actions(self.probabilities(observations, masks, seats), rng)


def as_agent(policy: Any, game: str | Game) -> PolicyAgent:
    """An agent from anything with OpenSpiel's `action_probabilities(state)`. `parlour_agents.load` does this itself.

    The state that the policy is given holds only its seat's information state, observation and legal actions.
    """
    found, own = find_game(game), getattr(policy, "game", None)
    if not hasattr(policy, "action_probabilities"):
        raise InputError(f"{brief(policy)} is not an OpenSpiel policy: it has no action_probabilities(state).")
    if hasattr(own, "get_type") and not (isinstance(own, SpielGame) and own.game.shares_agents_with(found)):
        raise InputError(f"This policy is for {own}. Make it on parlour_envs.openspiel.load({found.short_id!r}).")
    return PolicyAgent(policy, found)


class AgentPolicy(Policy):
    def __init__(self, game: SpielGame, agent: Any) -> None:
        super().__init__(game, list(range(game.num_players())))
        self.agent, self._rng = agent, np.random.default_rng(0)

    def _handles(self, spot: Any, seat: int, memory: dict[Any, Any]) -> Any:
        return handles_at(spot.layer, self.game.options, np.array([spot.index]), np.array([seat]), [memory])

    def action_probabilities(self, state: State, player_id: int | None = None) -> dict[int, float]:
        seat, seats, memory = state.current_player() if player_id is None else player_id, None, dict[Any, Any]()
        if len(legal := state.legal_actions(seat)) < 2:
            return dict.fromkeys(legal, 1.0)
        if getattr(self.agent, "remembers", False):
            for spot in state.at.line()[:-1]:  # it is asked again, so that it remembers what it then did
                if len(spot.legal(seat)) > 1:
                    (seen, mask), handles = spot.view(seat), functools.partial(self._handles, spot, seat, memory)
                    ask(self.agent, seen, mask, self._rng, _unseen, seats=handles)
            seats = self._handles(state.at, seat, memory)
        seen, mask = state.at.view(seat)
        chances = ask_probabilities(self.agent, seen, mask, seats)[0]
        return {action: float(chances[action]) for action in legal}


def as_policy(game: SpielGame, agent: Any) -> AgentPolicy:
    """An OpenSpiel policy, for a game from `load`, from an agent that has `probabilities`."""
    if not isinstance(game, SpielGame):
        raise InputError(f"The game must come from parlour_envs.openspiel.load, not be {brief(game)}.")
    if not hasattr(agent, "probabilities"):
        raise InputError(f"{brief(agent)} has no `probabilities`. An agent from parlour_agents.load('ppo', ...) has.")
    if isinstance(game, FullGame) and getattr(agent, "remembers", False):
        raise InputError(f"{brief(agent)} remembers, and under OpenSpiel only a small game keeps its history.")
    check_agent(agent, game.game)
    return AgentPolicy(game, agent)
