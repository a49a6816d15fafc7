"""A Parlour game and its states, as subclasses of OpenSpiel's `Game` and `State`.

A game that is small enough to solve becomes a `SmallGame`, with explicit chance nodes. Any other game becomes a
`FullGame`, which samples its chance.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyspiel

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.engine.chance_enumerator import ACTION, CHOICES, VIEW, Unsolvable, chance_enumerator
from parlour_envs.errors import InputError
from parlour_envs.openspiel.positions import SampledPosition, TreePosition
from parlour_envs.openspiel.utilities import utilities
from parlour_envs.pictures.plain_text import as_text
from parlour_envs.registry import find_game
from parlour_envs.text import descriptions
from parlour_envs.trees.layers import Layer, first_layer
from parlour_envs.trees.walking import incomplete_history, survey, tree_options
from parlour_envs.utils.checks import as_seed

# OpenSpiel needs a bound on the outcomes of a chance node. A step with more outcomes is split into up to three nodes.
MOST_CHANCE_OUTCOMES = 256
_CACHED_STEPS = 20_000  # Steps are cached because OpenSpiel's solvers walk the tree again in every iteration.
_CACHED_INFORMATION_STATES = 1000
_MOST_REDEALS = 100_000
_SEED_NODES = 6  # Before the deal of a `FullGame`, each of this many chance nodes chooses one byte of a seed.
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


class _Knowledge(NamedTuple):
    """What a seat knows in a state of a `SmallGame`. `own_choice` holds its action, if others have still to choose."""

    information_state: str
    current_player: int
    own_choice: tuple[int, ...]


class SpielGame(pyspiel.Game):
    """What `SmallGame` and `FullGame` share: the description of the game that OpenSpiel asks for."""

    def __init__(self, game: Game, options: BaseOptions, small: bool) -> None:
        self.game = game
        self.options = options
        players = options.num_players
        is_simultaneous = game.simultaneous and not small
        payoffs = utilities(game, options, small)
        kind = GameType(
            short_name=f"parlour_{game.id}",
            long_name=game.title,
            dynamics=GameType.Dynamics.SIMULTANEOUS if is_simultaneous else GameType.Dynamics.SEQUENTIAL,
            chance_mode=GameType.ChanceMode.EXPLICIT_STOCHASTIC if small else GameType.ChanceMode.SAMPLED_STOCHASTIC,
            information=GameType.Information.IMPERFECT_INFORMATION,
            utility=payoffs.kind,
            reward_model=GameType.RewardModel.TERMINAL,
            max_num_players=players,
            min_num_players=players,
            provides_information_state_string=True,
            provides_information_state_tensor=False,
            provides_observation_string=True,
            provides_observation_tensor=True,
        )
        steps = options.max_cycles or options.step_limit()
        info = pyspiel.GameInfo(
            num_distinct_actions=game.actions,
            max_chance_outcomes=MOST_CHANCE_OUTCOMES,
            num_players=players,
            min_utility=options.worst_payoff(),
            max_utility=payoffs.greatest,
            utility_sum=payoffs.total,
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
        self.states_like = functools.lru_cache(_CACHED_INFORMATION_STATES)(self._states_like)

    def __reduce__(self) -> tuple[Any, ...]:
        return small_game, (self.game, self.options)

    def new_initial_state(self) -> "SmallState":
        return SmallState(self)

    def _outcomes(self, position: TreePosition, actions: tuple[int, ...]) -> PendingOutcomes:
        return self._as_outcomes(position.children(actions), position)

    def _states_like(self, seat: int, knowledge: "_Knowledge") -> tuple[list["SmallState"], Doubles]:
        """Return every state in which the seat has this knowledge, and the running total of their probabilities.

        As in OpenSpiel's own games, the probabilities assume that the other seats move at random.
        """
        states = []
        chances = []
        history = knowledge.information_state + "\n"
        waiting = [(self.new_initial_state(), 1.0)]
        while waiting:
            state, chance = waiting.pop()
            if state.is_chance_node():
                moves = state.chance_outcomes()
            elif history.startswith(state.position.information_state(seat) + "\n"):
                legal = state.legal_actions()
                moves = [(action, 1 / len(legal)) for action in legal]
                if state.knowledge(seat) == knowledge:
                    states.append(state)
                    chances.append(chance)
            else:
                continue
            waiting += [(state.child(action), chance * share) for action, share in moves]
        return states, np.cumsum(chances)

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


class _Generators(NamedTuple):
    """The random generators of a `FullState`. Copies draw from `for_copies`, so they do not disturb the original."""

    own: np.random.Generator
    for_copies: np.random.Generator
    is_new_copy: bool = False  # A copy must reseed its table before it steps, or it would share the future chance.

    @classmethod
    def seeded(cls, seed: int | Sequence[int]) -> Self:
        own, for_copies = np.random.default_rng(seed).spawn(2)
        return cls(own, for_copies)

    def __deepcopy__(self, memo: Any) -> "_Generators":
        return _Generators(self.for_copies, self.for_copies, True)

    def __reduce__(self) -> tuple[Any, ...]:
        rng = np.random.default_rng(_next_seed(self.for_copies))
        return _Generators, (rng, rng, True)


def _next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1, 1 << 61))


class FullGame(SpielGame):
    """A game that is too large to solve, for the reason `why`. It samples its chance when a rule needs it.

    Attributes:
        rng: The generator of all the game's states, if the game was given a seed. Otherwise it is None, and each state
            takes a seed from the chance nodes before its deal. Whatever seeds those nodes then seeds the whole game.
    """

    def __init__(self, game: Game, options: BaseOptions, seed: int | None, why: str) -> None:
        super().__init__(game, options, small=False)
        self.rng = None if seed is None else np.random.default_rng(seed)
        self.why = why

    def __reduce__(self) -> tuple[Any, ...]:
        return FullGame, (self.game, self.options, self.rng and _next_seed(self.rng), self.why)

    def new_initial_state(self) -> "FullState":
        return FullState(self)

    def max_chance_nodes_in_history(self) -> int:
        return _SEED_NODES

    def reseeded(self, node: Ints, rng: np.random.Generator) -> Ints:
        """Return a copy of `node` with a new seed, for the rules that use the table's seed or generator directly."""
        node = node.copy()
        for name in ("seed", "rng"):
            chance_enumerator(self.game).field(node, name)[:] = _next_seed(rng)
        return node

    def draw(self, node: Ints, actions: Sequence[int], rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Sample the node that follows these `actions`, and the events on the way. With no actions, sample the deal."""
        (outcome,) = chance_enumerator(self.game).outcomes(
            node, dealing=not actions, actions=actions, seed=_next_seed(rng)
        )
        return outcome.nodes, outcome.rows.copy()  # The rows are a view of a far larger array.

    def deal(self, rng: np.random.Generator) -> SampledPosition:
        """Sample a deal that does not end the game at once."""
        blank = chance_enumerator(self.game).blank(self.options)
        for _ in range(_MOST_REDEALS):
            node, events = self.draw(self.reseeded(blank, rng), (), rng)
            dealt = SampledPosition(self.game, node, (events,), None)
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

    def resample_from_infostate(self, player_id: int, probability_sampler: Callable[[], float]) -> Any:
        """Return a state that the seat `player_id` cannot tell from this state, made from what that seat knows.

        Args:
            player_id: The seat.
            probability_sampler: A function that returns a random number from 0 to 1.

        Raises:
            InputError: If this is a chance node, if there is no such seat, or if the game is too large to solve and has
                no `resample`.
        """
        if self.is_chance_node():
            raise InputError("A chance node cannot be resampled. Apply one of its outcomes first.")
        if player_id not in range(self.num_players()):
            raise InputError(f"The player must be a seat from 0 to {self.num_players() - 1}, not {player_id}.")
        return self._resampled(player_id, probability_sampler())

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

    def knowledge(self, seat: int) -> _Knowledge:
        """Return all that the seat knows in this state, which must not be a chance node."""
        own_choice = self.chosen[seat : seat + 1]  # Only a simultaneous game has any, and its movers are its seats.
        return _Knowledge(self.position.information_state(seat), self.current_player(), own_choice)

    def _resampled(self, seat: int, fraction: float) -> "SmallState":
        states, totals = self.get_game().states_like(seat, self.knowledge(seat))
        return states[np.searchsorted(totals, fraction * totals[-1])].clone()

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


class FullState(State):
    """A state of a `FullGame`. Its only chance nodes come before the deal.

    Attributes:
        seed_bytes: The outcomes of those chance nodes so far. They are forgotten once the cards have been dealt.
        generators: The state's random generators, or None before the deal.
    """

    generators: Any

    def __init__(self, game: FullGame) -> None:
        super().__init__(game)
        self.position = None
        self.seed_bytes: tuple[int, ...] = ()
        self.generators = None

    def current_player(self) -> int:
        if not self.position:
            return CHANCE
        if self.position.payoffs:
            return TERMINAL
        return SIMULTANEOUS if self.position.game.simultaneous else self.position.movers[0]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        if self.position:
            return []
        outcomes = 1 if self.get_game().rng else MOST_CHANCE_OUTCOMES
        return [(outcome, 1 / outcomes) for outcome in range(outcomes)]

    def child(self, action: int) -> Any:
        """Refuse, because OpenSpiel's solvers walk a tree with `child`, and would mistake one sample for all chance."""
        raise Unsolvable(f"OpenSpiel cannot walk this tree. {self.get_game().why} To look ahead, step a clone().")

    def _resampled(self, seat: int, fraction: float) -> "FullState":
        game = self.get_game()
        if not game.game.resample:
            raise InputError(f"To resample a state needs the game's `resample`, or else its tree. {game.why}")
        state = FullState(game)
        state.generators = _Generators.seeded(int(fraction * 2**53))
        state.position = self.position.resampled(seat, _next_seed(state.generators.own))
        return state

    def _apply_action(self, action: int) -> None:
        if self.position:
            self._apply_actions([action])
            return
        self._check_legal(CHANCE, action)
        game = self.get_game()
        self.seed_bytes += (int(action),)
        if game.rng or len(self.seed_bytes) == _SEED_NODES:
            self.generators = _Generators(game.rng, game.rng) if game.rng else _Generators.seeded(self.seed_bytes)
            self.position = game.deal(self.generators.own)
            self.seed_bytes = ()

    def _apply_actions(self, actions: list[int]) -> None:
        game = self.get_game()
        movers = self.position.movers if self.position else []
        if not actions or len(actions) != len(movers):
            raise InputError(f"This step takes {len(movers)} actions, one for each seat to move, not {len(actions)}.")
        for seat, action in zip(movers, actions, strict=True):
            self._check_legal(seat, action)
        before = self.position
        rng = self.generators.own
        node = game.reseeded(before.node, rng) if self.generators.is_new_copy else before.node
        node, events = game.draw(node, actions, rng)
        self.position = SampledPosition(game.game, node, (*before.steps, events), before.imagined)
        self.generators = self.generators._replace(is_new_copy=False)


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

    A game that is small enough to solve has explicit chance nodes. A larger game samples its chance instead. Such a
    game runs under `rl_environment` and `ISMCTSBot`, but raises `Unsolvable` under an algorithm that walks the whole
    tree, such as CFR.

    Args:
        game: The game, or its name.
        seed: The seed of a game that samples its chance. By default, each game takes its seed from the chance nodes
            before its deal, so `rl_environment.Environment.seed` seeds it. With `seed`, those nodes decide nothing.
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
        return FullGame(found, rules, None if seed is None else as_seed(seed), why)
    if seed is not None:
        raise InputError(
            f"With these options {found.title} has explicit chance nodes, so it takes no seed. "
            "Seed the algorithm that samples from those nodes instead."
        )
    return small_game(found, rules)
