"""A game and its states, as `pyspiel` wants them."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyspiel

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Ints
from parlour_envs.engine.chance_enumerator import ACTION, CHOICES, VIEW, Unsolvable, chance_enumerator
from parlour_envs.errors import InputError
from parlour_envs.openspiel.positions import Position, Spot
from parlour_envs.pictures.plain_text import as_text
from parlour_envs.registry import find_game
from parlour_envs.text import descriptions
from parlour_envs.trees.layers import Layer, first_layer
from parlour_envs.trees.walking import incomplete_history, survey, tree_options
from parlour_envs.utils.checks import as_seed

WIDEST = 256  # OpenSpiel must be told the most outcomes of a chance node, so a wider step takes up to three nodes
_KEPT_STEPS = 20_000  # OpenSpiel's solvers walk the tree again in every iteration
_MOST_REDEALS = 100_000
CHANCE, TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)
SIMULTANEOUS = int(pyspiel.PlayerId.SIMULTANEOUS)
Type = pyspiel.GameType


class Fan(NamedTuple):
    """The outcomes of a step that are still possible."""

    spots: Sequence[Spot]
    chances: Sequence[float]

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def width(self) -> int:
        """Of each of the parts among which the next chance node chooses."""
        return -(-len(self.spots) // WIDEST)

    def part(self, number: int) -> "Fan":
        return Fan(*(each[number * self.width :][: self.width] for each in self))  # type: ignore[arg-type]


class SpielGame(pyspiel.Game):
    def __init__(self, game: Game, options: BaseOptions, small: bool) -> None:
        self.game, self.options, players = game, options, options.num_players
        kind = Type(
            short_name=f"parlour_{game.id}",
            long_name=game.title,
            dynamics=Type.Dynamics.SIMULTANEOUS if game.simultaneous and not small else Type.Dynamics.SEQUENTIAL,
            chance_mode=Type.ChanceMode.EXPLICIT_STOCHASTIC if small else Type.ChanceMode.SAMPLED_STOCHASTIC,
            information=Type.Information.IMPERFECT_INFORMATION,
            utility=Type.Utility.ZERO_SUM,
            reward_model=Type.RewardModel.TERMINAL,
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
            max_chance_outcomes=WIDEST if small else 1,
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
            raise InputError("A Parlour game shows one seat all that it may see, and its observer takes no parameters.")
        return Observer(self.game, kind.perfect_recall)


class SmallGame(SpielGame):
    """Simultaneous moves are made in turn, each unseen by the other seats."""

    def __init__(self, game: Game, options: BaseOptions) -> None:
        super().__init__(game, options, small=True)
        self._known: dict[int, tuple[int, int, int]] = {}
        self.deals = self._fan(first_layer(game, options), None)
        self.outcomes = functools.lru_cache(_KEPT_STEPS)(lambda spot, moves: self._fan(spot.following(moves), spot))

    def __reduce__(self) -> tuple[Any, ...]:
        return small_game, (self.game, self.options)

    def new_initial_state(self) -> "SmallState":
        return SmallState(self)

    def _fan(self, layer: Layer, before: Spot | None) -> Fan:
        spots = [Spot(layer, index, before) for index in range(len(layer))]
        for index, mover, seat in zip(*layer.decisions(), strict=True):
            facts = int(layer.movers[index, mover, VIEW]), *_last_choice(spots[index], int(seat))
            if (known := self._known.setdefault(int(layer.digests[index, seat]), facts)) != facts:
                raise incomplete_history(self.game, layer.steps, of_moves=known[0] == facts[0])
        return Fan(spots, layer.chances.tolist())


def _last_choice(spot: Spot, seat: int) -> tuple[int, int]:
    """The information state in which the seat last chose, and its move. Perfect recall must settle them."""
    while before := spot.before:
        if seat in before.movers and before.layer.movers[before.index, mover := before.movers.index(seat), CHOICES] > 1:
            return int(before.layer.digests[before.index, seat]), int(spot.layer.movers[spot.index, mover, ACTION])
        spot = before
    return 0, 0


@functools.lru_cache(maxsize=4)
def small_game(game: Game, options: BaseOptions) -> SmallGame:
    return SmallGame(game, options)


class FullGame(SpielGame):
    """All its states draw their luck from one generator, at the moment that a rule needs it."""

    def __init__(self, game: Game, options: BaseOptions, seed: int | None, why: str) -> None:
        super().__init__(game, options, small=False)
        self._rng, self.why = np.random.default_rng(seed), why

    def __reduce__(self) -> tuple[Any, ...]:
        return FullGame, (self.game, self.options, self._luck(), self.why)

    def new_initial_state(self) -> "FullState":
        return FullState(self)

    def _luck(self) -> int:
        return int(self._rng.integers(1, 1 << 61))

    def reseeded(self, node: Ints) -> Ints:
        """For rules that take chance straight from the table's seed or generator."""
        node = node.copy()
        for name in ("seed", "rng"):
            chance_enumerator(self.game).field(node, name)[:] = self._luck()
        return node

    def draw(self, node: Ints, actions: Sequence[int] = ()) -> Position:
        """What comes of these actions, or with none of the deal."""
        (outcome,) = chance_enumerator(self.game).outcomes(node, not actions, actions, self._luck())
        return Position(self.game, outcome.nodes)

    def deal(self) -> Position:
        for _ in range(_MOST_REDEALS):
            if (dealt := self.draw(self.reseeded(chance_enumerator(self.game).blank(self.options)))).payoffs is None:
                return dealt
        raise InputError("With these options, every deal ends the game before anyone has moved.")


class State(pyspiel.State):
    """`at` is None before the deal. OpenSpiel copies a state by a deep copy of each attribute."""

    at: Any = None

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.get_game(), self.serialize())

    def __str__(self) -> str:
        if not (at := self.at):
            return "before the deal"
        return as_text(descriptions.scene(at.game, at.tables[0], None, lambda seat: at.view(seat)[0][0]))

    def is_terminal(self) -> bool:
        return bool(self.at and self.at.payoffs)

    def returns(self) -> list[float]:
        return list(self.at.payoffs) if self.is_terminal() else [0.0] * self.num_players()

    def _legal_actions(self, player: int) -> list[int]:
        return self.at.legal(player)

    def _action_to_string(self, player: int, action: int) -> str:
        if player == CHANCE or not self.at:
            return f"{'outcome' if player == CHANCE else 'action'} {action}"
        return descriptions.action_name(self.at.game, self.at.tables[0], action)

    def _check_legal(self, player: int, action: int) -> None:
        """Compiled rules trust their actions."""
        if action not in (legal := self.legal_actions(player)):
            raise InputError(f"The action {action} is not legal here. Choose from: {legal}.")


def _restored(game: SpielGame, text: str) -> Any:
    return game.deserialize_state(text)


class SmallState(State):
    fan: Fan | None

    def __init__(self, game: SmallGame) -> None:
        super().__init__(game)
        self.chosen: tuple[int, ...] = ()
        self._narrow(game.deals)

    def _narrow(self, fan: Fan) -> None:
        self.at, self.fan = (self.at, fan) if len(fan.spots) > 1 else (fan.spots[0], None)

    def current_player(self) -> int:
        return CHANCE if self.fan else TERMINAL if self.at.payoffs else self.at.movers[len(self.chosen)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        chances, width = (self.fan.chances, self.fan.width) if self.fan else ((), 1)
        total, starts = sum(chances), range(0, len(chances), width)
        return [(start // width, sum(chances[start : start + width]) / total) for start in starts]

    def _apply_action(self, action: int) -> None:
        self._check_legal(self.current_player(), action)
        if self.fan:
            self._narrow(self.fan.part(action))
        elif len(chosen := (*self.chosen, action)) < len(self.at.movers):
            self.chosen = chosen
        else:
            self._narrow(self.get_game().outcomes(self.at, chosen))
            self.chosen = ()


class _Original:
    """True, but a copy of it is False."""

    def __reduce__(self) -> tuple[Any, ...]:
        return bool, ()


class FullState(State):
    """Its one chance node has one outcome, the deal, as in OpenSpiel's own games whose chance is sampled."""

    def __init__(self, game: FullGame) -> None:
        super().__init__(game)
        self.at, self.has_own_seed = None, _Original()

    def current_player(self) -> int:
        if not self.at or self.at.payoffs:
            return TERMINAL if self.at else CHANCE
        return SIMULTANEOUS if self.at.game.simultaneous else self.at.movers[0]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return [] if self.at else [(0, 1.0)]

    def child(self, action: int) -> Any:
        """OpenSpiel's solvers walk a tree by this, and would take one sample of the luck for all of it."""
        raise Unsolvable(f"OpenSpiel cannot walk this tree. {self.get_game().why} To look ahead, step a clone().")

    def _apply_action(self, action: int) -> None:
        if self.at:
            self._apply_actions([action])
        else:
            self._check_legal(CHANCE, action)
            self.at = self.get_game().deal()

    def _apply_actions(self, actions: list[int]) -> None:
        game, movers = self.get_game(), self.at.movers if self.at else []
        if not actions or len(actions) != len(movers):
            raise InputError(f"This step takes {len(movers)} actions, one for each seat to move, not {len(actions)}.")
        for seat, action in zip(movers, actions, strict=True):
            self._check_legal(seat, action)
        self.at = game.draw(self.at.node if self.has_own_seed else game.reseeded(self.at.node), actions)
        self.has_own_seed = _Original()


class Observer:
    """With perfect recall it gives the information state, as a string alone. Otherwise it gives our observation."""

    def __init__(self, game: Game, perfect_recall: bool) -> None:
        self.game, self.tensor = game, None if perfect_recall else np.zeros(game.layout.size, np.float32)
        self.dict = {} if perfect_recall else {"observation": self.tensor}

    def set_from(self, state: State, player: int) -> None:
        if self.tensor is None:
            raise InputError("A Parlour game has no information state tensor. Use observation_tensor.")
        self.tensor[:] = state.at.view(player)[0][0] if state.at else 0

    def string_from(self, state: State, player: int) -> str:
        if not state.at:
            return ""
        if self.tensor is None:
            return state.at.information_state(player)
        return "\n".join(descriptions.plain_view(self.game, state.at.view(player)[0][0]))


@functools.lru_cache(maxsize=64)
def why_unsolvable(game: Game, options: BaseOptions) -> str:
    try:
        survey(game, options)
    except Unsolvable as refusal:
        return str(refusal)
    return ""


def load(game: str | Game, seed: int | None = None, **options: Any) -> SpielGame:
    """A `pyspiel.Game`. One that can be solved has explicit chance and information states with perfect recall.

    Any other samples its chance, from `seed`. It runs under `rl_environment`, and refuses what walks its tree.
    """
    found = find_game(game)
    if (rules := found.configure(options)) != tree_options(rules):
        raise InputError("Under OpenSpiel a game pays at the end, so it takes no reward, on_illegal or render_mode.")
    if why := why_unsolvable(found, rules):
        return FullGame(found, rules, as_seed(seed), why)
    if seed is not None:
        raise InputError(f"{found.title} has explicit chance here, so it takes no seed. Seed whatever samples it.")
    return small_game(found, rules)
