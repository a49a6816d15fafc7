"""A Parlour game and its states, as subclasses of OpenSpiel's `Game` and `State`.

A game that is small enough to solve becomes a `SmallGame`, with explicit chance nodes. Any other game becomes a
`FullGame`, which samples its chance.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyspiel

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Ints
from parlour_envs.engine.chance_enumerator import ACTION, CHOICES, VIEW, Unsolvable, chance_enumerator
from parlour_envs.errors import InputError
from parlour_envs.openspiel.positions import Position, TreePosition
from parlour_envs.pictures.plain_text import as_text
from parlour_envs.registry import find_game
from parlour_envs.text import descriptions
from parlour_envs.trees.layers import Layer, first_layer
from parlour_envs.trees.walking import incomplete_history, survey, tree_options
from parlour_envs.utils.checks import as_seed

# OpenSpiel needs a bound on the outcomes of a chance node. A step with more outcomes is split into up to three nodes.
MOST_CHANCE_OUTCOMES = 256
_CACHED_STEPS = 20_000  # Steps are cached because OpenSpiel's solvers walk the tree again in every iteration.
_MOST_REDEALS = 100_000
CHANCE = int(pyspiel.PlayerId.CHANCE)
TERMINAL = int(pyspiel.PlayerId.TERMINAL)
SIMULTANEOUS = int(pyspiel.PlayerId.SIMULTANEOUS)
GameType = pyspiel.GameType


class PendingOutcomes(NamedTuple):
    """The outcomes of a step among which chance has still to choose, with their probabilities."""

    positions: Sequence[TreePosition]
    chances: Sequence[float]

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def width(self) -> int:
        """The number of outcomes in each of the parts among which the next chance node chooses."""
        return math.ceil(len(self.positions) / MOST_CHANCE_OUTCOMES)

    def part(self, number: int) -> "PendingOutcomes":
        """Return the outcomes that remain after the chance node has chosen the part `number`."""
        span = slice(number * self.width, (number + 1) * self.width)
        return PendingOutcomes(self.positions[span], self.chances[span])


class SpielGame(pyspiel.Game):
    """What `SmallGame` and `FullGame` share: the description of the game that OpenSpiel asks for."""

    def __init__(self, game: Game, options: BaseOptions, small: bool) -> None:
        self.game = game
        self.options = options
        players = options.num_players
        is_simultaneous = game.simultaneous and not small
        kind = GameType(
            short_name=f"parlour_{game.id}",
            long_name=game.title,
            dynamics=GameType.Dynamics.SIMULTANEOUS if is_simultaneous else GameType.Dynamics.SEQUENTIAL,
            chance_mode=GameType.ChanceMode.EXPLICIT_STOCHASTIC if small else GameType.ChanceMode.SAMPLED_STOCHASTIC,
            information=GameType.Information.IMPERFECT_INFORMATION,
            utility=GameType.Utility.ZERO_SUM,
            reward_model=GameType.RewardModel.TERMINAL,
            max_num_players=players,
            min_num_players=players,
            provides_information_state_string=small,
            provides_information_state_tensor=False,
            provides_observation_string=True,
            provides_observation_tensor=True,
        )
        steps = options.max_cycles or options.step_limit()
        info = pyspiel.GameInfo(
            num_distinct_actions=game.actions,
            max_chance_outcomes=MOST_CHANCE_OUTCOMES if small else 1,
            num_players=players,
            min_utility=options.worst_payoff(),
            max_utility=-options.worst_payoff() * (players - 1),
            utility_sum=0.0,
            max_game_length=min(steps * (players if game.simultaneous and small else 1), 1 << 28),
        )
        super().__init__(kind, info, {})

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def max_chance_nodes_in_history(self) -> int:
        return 3 * (self.max_game_length() + 1)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "Observer":
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if params or not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            raise InputError(
                "The observer of a Parlour game shows the public information and one seat's private information, "
                "and it takes no parameters."
            )
        return Observer(self.game, kind.perfect_recall)


class SmallGame(SpielGame):
    """A game with explicit chance nodes and information states.

    Simultaneous moves are made in turn, and each move is hidden from the other seats until all have moved.
    """

    def __init__(self, game: Game, options: BaseOptions) -> None:
        super().__init__(game, options, small=True)
        # This holds the view and the last choice that were first seen with each information state.
        self._first_seen: dict[int, tuple[int, int, int]] = {}
        self.deals = self._as_outcomes(first_layer(game, options), None)
        self.outcomes = functools.lru_cache(_CACHED_STEPS)(self._outcomes)

    def __reduce__(self) -> tuple[Any, ...]:
        return small_game, (self.game, self.options)

    def new_initial_state(self) -> "SmallState":
        return SmallState(self)

    def _outcomes(self, position: TreePosition, actions: tuple[int, ...]) -> PendingOutcomes:
        return self._as_outcomes(position.children(actions), position)

    def _as_outcomes(self, layer: Layer, before: TreePosition | None) -> PendingOutcomes:
        """Return the positions of `layer` as chance outcomes, after checking that the game has perfect recall."""
        positions = [TreePosition(layer, index, before) for index in range(len(layer))]
        for index, mover, seat in zip(*layer.decisions(), strict=True):
            facts = int(layer.movers[index, mover, VIEW]), *_last_choice(positions[index], int(seat))
            known = self._first_seen.setdefault(int(layer.digests[index, seat]), facts)
            if known != facts:
                raise incomplete_history(self.game, layer.steps, of_moves=known[0] == facts[0])
        return PendingOutcomes(positions, layer.chances.tolist())


def _last_choice(position: TreePosition, seat: int) -> tuple[int, int]:
    """Return the hash of the information state in which the seat last had a choice, and the action that it chose.

    With perfect recall, the seat's current information state determines both.
    """
    while position.before is not None:
        before = position.before
        if seat in before.movers:
            mover = before.movers.index(seat)
            if before.layer.movers[before.index, mover, CHOICES] > 1:
                digest = before.layer.digests[before.index, seat]
                return int(digest), int(position.layer.movers[position.index, mover, ACTION])
        position = before
    return 0, 0


@functools.lru_cache(maxsize=4)
def small_game(game: Game, options: BaseOptions) -> SmallGame:
    """Return the `SmallGame` for these options, which is shared so that its cache of steps is shared."""
    return SmallGame(game, options)


class FullGame(SpielGame):
    """A game that is too large to solve, for the reason `why`.

    All of its states sample their chance from one generator, at the moment when a rule needs it.
    """

    def __init__(self, game: Game, options: BaseOptions, seed: int | None, why: str) -> None:
        super().__init__(game, options, small=False)
        self._rng = np.random.default_rng(seed)
        self.why = why

    def __reduce__(self) -> tuple[Any, ...]:
        return FullGame, (self.game, self.options, self._next_seed(), self.why)

    def new_initial_state(self) -> "FullState":
        return FullState(self)

    def _next_seed(self) -> int:
        return int(self._rng.integers(1, 1 << 61))

    def reseeded(self, node: Ints) -> Ints:
        """Return a copy of `node` with a new seed, for the rules that use the table's seed or generator directly."""
        node = node.copy()
        for name in ("seed", "rng"):
            chance_enumerator(self.game).field(node, name)[:] = self._next_seed()
        return node

    def draw(self, node: Ints, actions: Sequence[int] = ()) -> Position:
        """Sample the position that follows these `actions`. With no actions, sample the deal."""
        (outcome,) = chance_enumerator(self.game).outcomes(
            node, dealing=not actions, actions=actions, seed=self._next_seed()
        )
        return Position(self.game, outcome.nodes)

    def deal(self) -> Position:
        """Sample a deal that does not end the game at once."""
        blank = chance_enumerator(self.game).blank(self.options)
        for _ in range(_MOST_REDEALS):
            dealt = self.draw(self.reseeded(blank))
            if dealt.payoffs is None:
                return dealt
        raise InputError("With these options, every deal ends the game before anyone has moved.")


class State(pyspiel.State):
    """What the states of both kinds of game share. `position` is None before the deal.

    OpenSpiel copies a state by making a deep copy of each of its attributes.
    """

    position: Any = None

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.get_game(), self.serialize())

    def __str__(self) -> str:
        position = self.position
        if not position:
            return "before the deal"
        scene = descriptions.scene(position.game, position.tables[0], None, lambda seat: position.view(seat)[0][0])
        return as_text(scene)

    def is_terminal(self) -> bool:
        return bool(self.position and self.position.payoffs)

    def returns(self) -> list[float]:
        return list(self.position.payoffs) if self.is_terminal() else [0.0] * self.num_players()

    def _legal_actions(self, player: int) -> list[int]:
        return self.position.legal(player)

    def _action_to_string(self, player: int, action: int) -> str:
        if player == CHANCE:
            return f"outcome {action}"
        if not self.position:
            return f"action {action}"
        return descriptions.action_name(self.position.game, self.position.tables[0], action)

    def _check_legal(self, player: int, action: int) -> None:
        """Refuse an illegal action, because the compiled rules do not check their actions."""
        legal = self.legal_actions(player)
        if action not in legal:
            raise InputError(f"The action {action} is not legal here. Choose from: {legal}.")


def _restored(game: SpielGame, text: str) -> Any:
    return game.deserialize_state(text)


class SmallState(State):
    """A state of a `SmallGame`.

    Attributes:
        pending: At a chance node, the outcomes that are still possible. Otherwise, None.
        chosen: The actions of the movers who have already chosen in this step.
    """

    pending: PendingOutcomes | None

    def __init__(self, game: SmallGame) -> None:
        super().__init__(game)
        self.chosen: tuple[int, ...] = ()
        self._narrow(game.deals)

    def _narrow(self, pending: PendingOutcomes) -> None:
        """Move to the only remaining outcome, or to a chance node if several outcomes remain."""
        if len(pending.positions) > 1:
            self.pending = pending
        else:
            self.position = pending.positions[0]
            self.pending = None

    def current_player(self) -> int:
        if self.pending:
            return CHANCE
        return TERMINAL if self.position.payoffs else self.position.movers[len(self.chosen)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        if not self.pending:
            return []
        chances = self.pending.chances
        width = self.pending.width
        total = sum(chances)
        starts = range(0, len(chances), width)
        return [(start // width, sum(chances[start : start + width]) / total) for start in starts]

    def _apply_action(self, action: int) -> None:
        self._check_legal(self.current_player(), action)
        if self.pending:
            self._narrow(self.pending.part(action))
            return
        chosen = (*self.chosen, action)
        if len(chosen) < len(self.position.movers):
            self.chosen = chosen
        else:
            self._narrow(self.get_game().outcomes(self.position, chosen))
            self.chosen = ()


class _TrueUntilCopied:
    """An object that is true, but whose copies are False."""

    def __reduce__(self) -> tuple[Any, ...]:
        return bool, ()


class FullState(State):
    """A state of a `FullGame`. As in OpenSpiel's sampled games, its only chance node is the deal, with one outcome."""

    def __init__(self, game: FullGame) -> None:
        super().__init__(game)
        self.position = None
        # A copy must take a new seed before it steps, or it would share the future chance of the original.
        self.has_own_seed = _TrueUntilCopied()

    def current_player(self) -> int:
        if not self.position:
            return CHANCE
        if self.position.payoffs:
            return TERMINAL
        return SIMULTANEOUS if self.position.game.simultaneous else self.position.movers[0]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return [] if self.position else [(0, 1.0)]

    def child(self, action: int) -> Any:
        """Refuse, because OpenSpiel's solvers walk a tree with `child`, and would mistake one sample for all chance."""
        raise Unsolvable(f"OpenSpiel cannot walk this tree. {self.get_game().why} To look ahead, step a clone().")

    def _apply_action(self, action: int) -> None:
        if self.position:
            self._apply_actions([action])
        else:
            self._check_legal(CHANCE, action)
            self.position = self.get_game().deal()

    def _apply_actions(self, actions: list[int]) -> None:
        game = self.get_game()
        movers = self.position.movers if self.position else []
        if not actions or len(actions) != len(movers):
            raise InputError(f"This step takes {len(movers)} actions, one for each seat to move, not {len(actions)}.")
        for seat, action in zip(movers, actions, strict=True):
            self._check_legal(seat, action)
        node = self.position.node if self.has_own_seed else game.reseeded(self.position.node)
        self.position = game.draw(node, actions)
        self.has_own_seed = _TrueUntilCopied()


class Observer:
    """OpenSpiel's observer. With `perfect_recall` it gives the information state as a string, and otherwise the
    observation.
    """

    def __init__(self, game: Game, perfect_recall: bool) -> None:
        self.game = game
        self.tensor = None if perfect_recall else np.zeros(game.layout.size, np.float32)
        self.dict = {} if perfect_recall else {"observation": self.tensor}

    def set_from(self, state: State, player: int) -> None:
        if self.tensor is None:
            raise InputError("A Parlour game has no information state tensor. Use observation_tensor.")
        self.tensor[:] = state.position.view(player)[0][0] if state.position else 0

    def string_from(self, state: State, player: int) -> str:
        if not state.position:
            return ""
        if self.tensor is None:
            return state.position.information_state(player)
        return "\n".join(descriptions.plain_view(self.game, state.position.view(player)[0][0]))


@functools.lru_cache(maxsize=64)
def why_unsolvable(game: Game, options: BaseOptions) -> str:
    """Return the reason why the game cannot be solved with these options, or an empty string if it can be solved."""
    try:
        survey(game, options)
    except Unsolvable as refusal:
        return str(refusal)
    return ""


def load(game: str | Game, seed: int | None = None, **options: Any) -> SpielGame:
    """Return a Parlour game as a `pyspiel.Game`, for use with OpenSpiel's algorithms.

    A game that is small enough to solve has explicit chance nodes, and information states with perfect recall. A larger
    game samples its chance instead. Such a game runs under `rl_environment`, but raises `Unsolvable` under an algorithm
    that walks the whole tree, such as CFR.

    Args:
        game: The game, or its name.
        seed: The seed of a game that samples its chance. By default, the seed is random.
        **options: The game's options.

    Returns:
        The OpenSpiel game.

    Raises:
        InputError: If an option is not valid, if `reward`, `on_illegal` or `render_mode` is changed from its default,
            or if a game with explicit chance nodes is given a seed.
    """
    found = find_game(game)
    rules = found.configure(options)
    if rules != tree_options(rules):
        raise InputError("Under OpenSpiel a game pays at the end, so it takes no reward, on_illegal or render_mode.")
    why = why_unsolvable(found, rules)
    if why:
        return FullGame(found, rules, as_seed(seed), why)
    if seed is not None:
        raise InputError(
            f"With these options {found.title} has explicit chance nodes, so it takes no seed. "
            "Seed the algorithm that samples from those nodes instead."
        )
    return small_game(found, rules)
