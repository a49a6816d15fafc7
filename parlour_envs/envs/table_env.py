"""What the AEC, Parallel and Gymnasium envs share: one table, and all that can be asked of it."""

import copy
import hashlib
import json
import sys
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import RENDER_MODES, Allowed, BaseOptions, brief
from parlour_envs.core.records import Floats, as_vectors
from parlour_envs.core.scene import Scene, player
from parlour_envs.core.table import PLAYING, TRUNCATED, derive_seed
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.envs.copies import Lineage
from parlour_envs.errors import InputError
from parlour_envs.history.event_log import EventLog
from parlour_envs.history.game_history import GameHistory
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.pictures import Renderer
from parlour_envs.registry import is_variant
from parlour_envs.text import descriptions
from parlour_envs.text.descriptions import legal_actions
from parlour_envs.text.moves import parse
from parlour_envs.text.prompts import prompt
from parlour_envs.utils.checks import OrderError, as_action, as_seat, as_seed

REPLAY_FORMAT = 1
MOST_WORLDS = 10_000_000
_LARGEST_STATE = 1e12
_JUST_ONE = np.ones(1, bool)
_FLOAT32, _INT8 = np.dtype(np.float32), np.dtype(np.int8)


def refusal(game: Game, table: Any, seat: int, action: int) -> str:
    """The message for an action that is in the space but masked."""
    name = descriptions.action_name(game, table, action)
    return f"Action {action} ({name}) is not legal for {player(seat)} now. Legal: {legal_actions(game, table, seat)}."


def replay_checksum(data: Mapping[str, Any]) -> str:
    """Catches a changed action or option that happens to lead to the same position."""
    played = [data[key] for key in ("game", "options", "seed", "deck", "actions")]
    return hashlib.sha256(json.dumps(played, sort_keys=True).encode()).hexdigest()[:16]


class BeforeReset:
    """Stands for an attribute that `reset` sets, so that an early use says what is wrong."""

    class Early(OrderError, AttributeError):
        pass

    def __get__(self, env: Any, owner: type) -> Any:
        raise self.Early("Call reset() first: no game has been dealt yet.")


class TableEnv:
    """One game in progress. `game` is its definition, and `options` its checked options."""

    _tables: Tables = BeforeReset()  # type: ignore[assignment]

    def __init__(
        self, game: Game, options: BaseOptions, observation_options: ObservationOptions = DEFAULT_OBSERVATION
    ) -> None:
        self.game, self.options, self._blank = game, options, game.blank(options)
        self.observation_options, self._is_usual = observation_options, observation_options == DEFAULT_OBSERVATION
        self.render_mode = options.render_mode
        self.metadata = {
            "name": game.id,
            "render_modes": list(RENDER_MODES),
            "render_fps": 2,
            "is_parallelizable": game.simultaneous,
        }
        self.possible_agents = [player(seat) for seat in range(options.num_players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.max_cycles = int(self._blank["max_cycles"][0])
        self.observation_spaces = {
            agent: spaces.Dict(
                observation_options.boxes(game) | {"action_mask": spaces.Box(0, 1, (game.actions,), np.int8)}
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: spaces.Discrete(game.actions) for agent in self.possible_agents}
        self.state_space = spaces.Box(-_LARGEST_STATE, _LARGEST_STATE, as_vectors(game.table, self._blank).shape[1:])
        self._observation_size, self._action_count = game.layout.size, game.actions
        self._actions = np.zeros(options.num_players if game.simultaneous else 1, np.int64)
        self._rewards = np.zeros(options.num_players)
        self._seed: int | None = None
        self._deck: list[str] | None = None
        self._moves: list[Any] = []
        self._kept: GameHistory | None = None  # made when it is first wanted
        self._resampled = self._warned = self._fresh_copy = False
        self._lineage = Lineage()
        self._shows_moves = self.render_mode == "human"
        self._renderer = Renderer()

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code and open windows are not copied."""
        state = {name: value for name, value in vars(self).items() if name not in ("_step_one", "_observe_one")}
        return state | {"_renderer": Renderer()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _fresh_copy=True)
        for name in ("_blank", "_tables", "_actions", "_rewards"):
            if name in state:  # some picklers give read-only or unaligned views
                setattr(self, name, state[name].copy())
        if self._kept:
            self._kept.event_log.tables = self._tables
        if "_tables" in state:
            self._bind()

    def _bind(self) -> None:
        self._step_one, self._observe_one = drivers(self.game).step_one, drivers(self.game).observe_one

    def _deal(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        if options is not None and not isinstance(options, Mapping):
            raise InputError(f"The options of reset must be a dict, such as {{'deck': [...]}}, not {brief(options)}.")
        goes_on = seed is None and self._seed is not None
        seed = derive_seed(self._seed or 0, 0) if goes_on else as_seed(seed)
        deck = options.get("deck") if options else None
        blank = self._blank if deck is None else self.game.blank(self.options, deck)
        tables = np.zeros(1, self.game.dtype)
        drivers(self.game).reset(tables, blank, np.array([seed], np.int64), _JUST_ONE)
        if deck is not None and tables[0].status != PLAYING:
            raise InputError("That stacked deck ends the game before anyone has moved.")
        if goes_on and self._fresh_copy:
            self._lineage.copy_deals(seed)
        self._tables, self._seed, self._moves, self._kept = tables, seed, [], None
        self._resampled = self._fresh_copy = False
        self._deck = None if deck is None else self.game.pack.stacked(blank[0].stock)
        self._bind()

    @property
    def _record(self) -> GameHistory:
        if self._kept is None:
            tables, blank = self._tables, self.game.blank(self.options, self._deck) if self._deck else self._blank
            self._kept = GameHistory(EventLog(self.game, [self.options], blank, tables, self._moves))
        return self._kept

    def _seat_of(self, agent: str | int) -> int:
        return as_seat(agent, len(self._seats))

    def _checked(self, seat: int, action: Any) -> int:
        """One seat's action as an int, or the error that it deserves."""
        number = as_action(action, self._action_count)
        if self.options.on_illegal == "raise" and number not in legal_actions(self.game, self._tables[0], seat):
            raise InputError(refusal(self.game, self._tables[0], seat, number))
        return number

    def _ending(self) -> tuple[bool, bool, int]:
        """Whether the game was terminated or truncated, and the set of seats that forfeited it."""
        status, offenders = self._tables["status"].item(), self._tables["offenders"].item()
        if offenders and not self._warned:
            self._warned = True
            warnings.warn(
                "An illegal action forfeited the game. Choose where observation['action_mask'] is 1, for example "
                "with action_space.sample(mask), or pass on_illegal='raise' or 'substitute'.",
                stacklevel=4,
            )
        return status != TRUNCATED, status == TRUNCATED, offenders

    @property
    def forfeited(self) -> bool:
        """Whether an illegal action ended the game."""
        return bool(self._tables[0].offenders)

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[self.possible_agents[self._seat_of(agent)]]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[self.possible_agents[self._seat_of(agent)]]

    def observe(self, agent: str, *, observation_options: ObservationOptions | None = None) -> dict[str, Any]:
        """What this seat sees, and its legal actions, as fresh arrays. `observation_options` replaces the env's own."""
        try:
            seat = self._seats[agent]
        except (KeyError, TypeError):
            seat = self._seat_of(agent)
        tables = self._tables
        observation, mask = np.empty(self._observation_size, _FLOAT32), np.empty(self._action_count, _INT8)
        self._observe_one(tables, seat, observation, mask)
        if self._is_usual and observation_options is None:
            return {"observation": observation, "action_mask": mask}
        observation_options = observation_options or self.observation_options
        if not observation_options.memory:
            self.game.layout.forget(observation)
        events = {"events": self._record.events(seat, observation_options.events)} if observation_options.events else {}
        return {"observation": observation, "action_mask": mask, **events}

    def history(self, agent: str | int | None = None, start: int = 0) -> list[dict[str, Any]]:
        """All that a seat has witnessed since `reset`, oldest first, as JSON data. With no seat, every event.

        `start` leaves out that many, for a reader who has them already.
        """
        start = Allowed("", int, 0, sys.maxsize).check("start", start)
        return self._record.history(None if agent is None else self._seat_of(agent), start)

    def information_state(self, agent: str | int) -> str:
        """A string that is equal when the seat has seen and done the same, and only then."""
        return self._record.information_state(self._seat_of(agent))

    def state(self) -> Floats:
        """The whole table as a vector, hidden cards included. `game.state_layout` names its fields."""
        return as_vectors(self.game.table, self._tables)[0]  # type: ignore[no-any-return]

    def position(self) -> dict[str, Any]:
        """The whole table as JSON data, hidden cards included."""
        return descriptions.position(self.game, self._tables[0])

    def action_name(self, action: int) -> str:
        """An action in words, as the seat to move would mean it."""
        return descriptions.action_name(self.game, self._tables[0], as_action(action, self._action_count))

    def gestures(self, agent: str | int) -> dict[int, tuple[str, ...]]:
        """For each of a seat's legal actions, the things that a person clicks or types to make it."""
        return descriptions.gestures(self.game, self._tables[0], self._seat_of(agent))

    def prompt(self, agent: str | int) -> str:
        """For a language model: the rules in force, the seat's history and view, and its legal moves."""
        return prompt(self._record, self._seat_of(agent))

    def parse(self, agent: str | int, reply: str) -> list[int]:
        """The actions of the last move in square brackets, or a `ValueError` that says why there are none.

        Step with each in turn: a move may take several steps.
        """
        return parse(self.game, self._tables[0], self._seat_of(agent), reply)

    def worlds(self, agent: str | int, rows: int = 1) -> Worlds:
        """What a search agent is handed: a source of worlds that look like this one to a seat."""
        rows = Allowed("", int, 0, MOST_WORLDS).check("rows", rows)
        return Worlds(self.game, self._tables.repeat(rows), self._seat_of(agent))

    def resample(self, agent: str | int, seed: int | None = None) -> Self:
        """A new env, in another world that looks the same to this seat. Only that seat's history is kept."""
        seed = as_seed(seed)
        tables = self.worlds(agent).draw(np.array([seed]))
        moves: list[Any] = []
        record = self._record.for_world(self._seat_of(agent), tables, moves)
        other = copy.deepcopy(self, {id(self._moves): moves, id(self._record): None})
        other._kept = record
        other._tables, other._seed, other._deck, other._resampled = tables, seed, None, True
        other._fresh_copy = False
        return other

    def replay(self) -> dict[str, Any]:
        """The game so far as JSON data, for `parlour_envs.from_replay`."""
        position = self.position()
        if self._resampled:
            raise InputError("A resampled world was never dealt from a seed, so it has no replay.")
        data = {
            "format": REPLAY_FORMAT,
            "game": self.game.id,
            "options": {name: value for name, value in self.options.as_json().items() if name != "render_mode"},
            "seed": str(self._seed),  # as text, since many JSON readers round large numbers
            "deck": copy.copy(self._deck),
            "actions": copy.deepcopy(self._moves),
            "steps": len(self._moves),
            "position": position,
        }
        return data | {"checksum": replay_checksum(data)} | ({"variant": True} if is_variant(self.game) else {})

    def scene(self, viewer: str | int | None = None) -> Scene:
        """What there is to see from one seat, or with no viewer the whole table."""
        seat = None if viewer is None else self._seat_of(viewer)
        seen = descriptions.scene(
            self.game, self._tables[0], seat, lambda each: self.observe(player(each))["observation"]
        )
        seen.last = seen.last or self._record.news(seat)
        return seen

    def render(self, viewer: str | int | None = None) -> Any:
        """Draw the whole table, or one seat's view, as `render_mode` asks."""
        if self.render_mode is None:
            warnings.warn(f"render() needs the env to be made with a render_mode: {RENDER_MODES}.", stacklevel=2)
            return None
        return self._renderer.render(self.scene(viewer), self.render_mode)

    def _repr_svg_(self) -> str | None:
        return self._renderer.render(self.scene(), "svg") if "_tables" in vars(self) else None

    def close(self) -> None:
        self._renderer.close()
