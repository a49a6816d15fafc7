"""Adapters that make an OpenSpiel policy into a Parlour agent, and a Parlour agent into an OpenSpiel policy."""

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


def _refuse_hidden(*_: Any) -> NoReturn:
    raise InputError("In a Parlour game, a policy sees only its own seat's view, and cannot copy or step the state.")


class _SeatView:
    """Stands in for a `Position`, but holds only what one seat knows, and refuses to give anything else."""

    payoffs = None

    def __init__(self, game: Game, handle: SeatHandle, observation: Floats, mask: Bytes) -> None:
        self.game = game
        self._handle = handle
        self._view = observation[None], mask[None]
        self.movers = [int(handle.name.rpartition("_")[2])]

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getattr__(self, name: str) -> NoReturn:
        _refuse_hidden()

    def view(self, seat: int) -> tuple[Floats, Bytes]:
        return self._view if seat in self.movers else _refuse_hidden()

    def legal(self, seat: int) -> list[int]:
        return np.flatnonzero(self.view(seat)[1]).tolist()

    def information_state(self, seat: int) -> str:
        return self._handle.information_state() if seat in self.movers else _refuse_hidden()


class _SeatState(State):
    """The state that a policy is given in a Parlour game. It cannot be copied or stepped."""

    def __init__(self, game: SpielGame, view: _SeatView) -> None:
        super().__init__(game)
        self.position = view

    def current_player(self) -> int:
        return self.position.movers[0]

    clone = child = history = history_str = _apply_action = _apply_actions = _resampled = _refuse_hidden


@functools.lru_cache(maxsize=16)
def _load_cached(game: Game, options: BaseOptions) -> SpielGame:
    return load(game, **options.as_json())


class PolicyAgent:
    """A Parlour agent that plays an OpenSpiel policy. Make it with `as_agent`."""

    remembers = True

    def __init__(self, policy: Any, game: Game) -> None:
        self.policy = policy
        self.game = game
        self.name = type(policy).__name__

    def _check_options(self, options: BaseOptions) -> None:
        policy_game = getattr(self.policy, "game", None)
        if isinstance(policy_game, SmallGame) and policy_game.options != options:
            made_for = policy_game.options.as_json(whole=True)
            given = options.as_json(whole=True)
            differing = ", ".join(f"{name}={value}" for name, value in made_for.items() if given[name] != value)
            raise InputError(f"This policy was made for {differing}, so it must play with those options.")

    def probabilities(self, observations: Floats, masks: Bytes, seats: Sequence[SeatHandle]) -> Doubles:
        chances = np.zeros(masks.shape)
        for row, handle in enumerate(seats):
            options = tree_options(handle.options)
            self._check_options(options)
            view = _SeatView(self.game, handle, observations[row], masks[row])
            state = _SeatState(_load_cached(self.game, options), view)
            for action, chance in self.policy.action_probabilities(state).items():
                chances[row, action] = chance
        return chances

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, seats: Sequence[SeatHandle]) -> Ints:
        return sample_actions(self.probabilities(observations, masks, seats), rng)


def as_agent(policy: Any, game: str | Game) -> PolicyAgent:
    """Make an OpenSpiel policy into a Parlour agent. `parlour_agents.load` calls this function when it needs to.

    The state that the policy is given holds only its own seat's information state, observation and legal actions.

    Args:
        policy: Any object with OpenSpiel's method `action_probabilities(state)`.
        game: The game, or its name.

    Returns:
        An agent that samples its actions from the policy.

    Raises:
        InputError: If `policy` is not an OpenSpiel policy, or was made for another game.
    """
    found = find_game(game)
    policy_game = getattr(policy, "game", None)
    if not hasattr(policy, "action_probabilities"):
        raise InputError(f"{brief(policy)} is not an OpenSpiel policy: it has no action_probabilities(state).")
    if hasattr(policy_game, "get_type") and not (
        isinstance(policy_game, SpielGame) and policy_game.game.shares_agents_with(found)
    ):
        raise InputError(
            f"This policy is for {policy_game}. Make it on parlour_envs.openspiel.load({found.short_id!r})."
        )
    return PolicyAgent(policy, found)


class AgentPolicy(Policy):
    """An OpenSpiel policy that asks a Parlour agent for its probabilities. Make it with `as_policy`."""

    def __init__(self, game: SpielGame, agent: Any) -> None:
        super().__init__(game, list(range(game.num_players())))
        self.agent = agent
        self._rng = np.random.default_rng(0)

    def _handles(self, position: Any, seat: int, memory: dict[Any, Any]) -> Any:
        return handles_at(position.layer, self.game.options, np.array([position.index]), np.array([seat]), [memory])

    def _rebuild_memory(self, position: Any, seat: int) -> dict[Any, Any]:
        """Ask the agent again at each of its earlier decisions, so that it has the memory that it would have here."""
        memory: dict[Any, Any] = {}
        for earlier in position.ancestry()[:-1]:
            if len(earlier.legal(seat)) > 1:
                seen, mask = earlier.view(seat)
                handles = functools.partial(self._handles, earlier, seat, memory)
                ask(self.agent, seen, mask, self._rng, _refuse_hidden, seats=handles)
        return memory

    def action_probabilities(self, state: State, player_id: int | None = None) -> dict[int, float]:
        seat = state.current_player() if player_id is None else player_id
        legal = state.legal_actions(seat)
        if len(legal) < 2:
            return dict.fromkeys(legal, 1.0)
        seats = None
        if getattr(self.agent, "remembers", False):
            seats = self._handles(state.position, seat, self._rebuild_memory(state.position, seat))
        seen, mask = state.position.view(seat)
        chances = ask_probabilities(self.agent, seen, mask, seats)[0]
        return {action: float(chances[action]) for action in legal}


def as_policy(game: SpielGame, agent: Any) -> AgentPolicy:
    """Make a Parlour agent into an OpenSpiel policy, for example to measure it with OpenSpiel's `nash_conv`.

    Args:
        game: A game from `parlour_envs.openspiel.load`.
        agent: An agent that has the method `probabilities`, or a mixture of such agents.

    Returns:
        An `open_spiel.python.policy.Policy` for every seat.

    Raises:
        InputError: If the game did not come from `load`, if the agent has no `probabilities` or is for another game, or
            if the agent remembers its history and the game is too large to solve.
    """
    if not isinstance(game, SpielGame):
        raise InputError(f"The game must come from parlour_envs.openspiel.load, not be {brief(game)}.")
    if hasattr(agent, "as_one_policy"):  # A mixture's probabilities have to be worked out over the game's tree.
        agent = agent.as_one_policy()
    if not hasattr(agent, "probabilities"):
        raise InputError(
            f"{brief(agent)} has no `probabilities` method, which an OpenSpiel policy needs. "
            "Trained agents, such as parlour_agents.load('ppo', game), have that method."
        )
    if isinstance(game, FullGame) and getattr(agent, "remembers", False):
        raise InputError(
            f"{brief(agent)} remembers its history, but under OpenSpiel it can be given a history only in a game "
            "that is small enough to solve."
        )
    check_agent(agent, game.game)
    return AgentPolicy(game, agent)
