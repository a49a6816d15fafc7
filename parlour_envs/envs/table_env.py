"""The base class of the AEC and Parallel envs: one game in progress, and all that can be asked about it."""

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
from parlour_envs.engine.worlds import Worlds, worlds_in_play
from parlour_envs.envs.copies import with_own_arrays
from parlour_envs.errors import InputError
from parlour_envs.history.event_log import EventLog
from parlour_envs.history.game_history import GameHistory
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.pictures import Renderer
from parlour_envs.registry import is_changed_copy
from parlour_envs.text import descriptions
from parlour_envs.text.descriptions import legal_actions
from parlour_envs.text.moves import parse
from parlour_envs.text.prompts import prompt
from parlour_envs.utils.checks import OrderError, as_action, as_seat, as_seed

REPLAY_FORMAT = 1
MOST_WORLDS = 10_000_000
_LARGEST_STATE = 1e12
_ONE_TABLE = np.ones(1, bool)  # the flags that select an env's only table
_FLOAT32, _INT8 = np.dtype(np.float32), np.dtype(np.int8)


def refusal(game: Game, table: Any, seat: int, action: int) -> str:
    """The message for an action that is in the action space, but is not legal now."""
    name = descriptions.action_name(game, table, action)
    return f"Action {action} ({name}) is not legal for {player(seat)} now. Legal: {legal_actions(game, table, seat)}."


def replay_checksum(data: Mapping[str, Any]) -> str:
    """A hash of a replay's inputs. It catches a changed action or option that happens to lead to the same position."""
    played = [data[key] for key in ("game", "options", "seed", "deck", "actions")]
    return hashlib.sha256(json.dumps(played, sort_keys=True).encode()).hexdigest()[:16]


class BeforeReset:
    """A placeholder for an attribute that `reset` sets. Reading it earlier raises an error that says to call `reset`.

    Once the instance has its own attribute, Python no longer looks here, so the check costs nothing in each step.
    """

    class NotResetError(OrderError, AttributeError):
        """It is also an `AttributeError`, so that `hasattr` works."""

    def __get__(self, env: Any, env_class: type) -> Any:
        raise self.NotResetError("Call reset() first: no game has been dealt yet.")


class TableEnv:
    """One game in progress, and all that you can ask about it. This is the base class of our PettingZoo envs.

    Make an env with `parlour_envs.make`, or with a call such as `parlour_envs.gofish_v0.env()`. Its `reset` and `step`
    follow PettingZoo's API.

    A seat is one player's place at the table. Wherever a method takes `agent` or `viewer`, give a seat's name, such as
    `"player_0"`, or its number. An unknown seat raises `InputError`. A method that needs a game in progress raises
    `RuntimeError` if it is called before `reset`.

    Attributes:
        game: The game's definition. `game.layout` names the fields of the observation.
        options: The game's options, with the defaults filled in.
        possible_agents: The names of the seats, in order round the table.
        max_cycles: The number of steps after which a game is truncated.
    """

    _tables: Tables = BeforeReset()  # type: ignore[assignment]  # an array of one table, as the kernels take it

    def __init__(
        self, game: Game, options: BaseOptions, observation_options: ObservationOptions = DEFAULT_OBSERVATION
    ) -> None:
        self.game = game
        self.options = options
        self.observation_options = observation_options
        self.render_mode = options.render_mode
        self.metadata = {
            "name": game.id,
            "render_modes": list(RENDER_MODES),
            "render_fps": 2,
            "is_parallelizable": game.simultaneous,
        }
        self._blank = game.blank(options)  # a table with its options set, from which every game starts
        self.max_cycles = int(self._blank["max_cycles"][0])
        self.possible_agents = [player(seat) for seat in range(options.num_players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}

        self.observation_spaces = {
            agent: spaces.Dict(
                observation_options.boxes(game) | {"action_mask": spaces.Box(0, 1, (game.actions,), np.int8)}
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: spaces.Discrete(game.actions) for agent in self.possible_agents}
        self.state_space = spaces.Box(-_LARGEST_STATE, _LARGEST_STATE, as_vectors(game.table, self._blank).shape[1:])

        # These are worked out or allocated once, since every step uses them.
        self._observation_size = game.layout.size
        self._action_count = game.actions
        self._has_default_observation = observation_options == DEFAULT_OBSERVATION
        self._shows_moves = self.render_mode == "human"
        self._actions = np.zeros(options.num_players if game.simultaneous else 1, np.int64)
        self._rewards = np.zeros(options.num_players)

        # The seed, the deck and the moves are enough to play the game again, for its replay and its history.
        self._seed: int | None = None
        self._deck: list[str] | None = None
        self._moves: list[Any] = []
        self._cached_history: GameHistory | None = None

        self._is_seeded = False  # Until the user gives a seed, each game has a random seed of its own.
        self._resampled = False
        self._warned_of_forfeit = False
        self._renderer = Renderer()

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code and open windows are not copied."""
        state = {name: value for name, value in vars(self).items() if name not in ("_step_one", "_observe_one")}
        return state | {"_renderer": Renderer()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(with_own_arrays(state))
        if self._cached_history:
            self._cached_history.event_log.tables = self._tables
        if "_tables" in state:
            self._bind()

    def _bind(self) -> None:
        """Keep the game's kernels as attributes, which saves looking them up in each step."""
        self._step_one = drivers(self.game).step_one
        self._observe_one = drivers(self.game).observe_one

    def _deal(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        """The part of `reset` that every env shares. If the arguments are refused, the env is left as it was."""
        if options is not None and not isinstance(options, Mapping):
            raise InputError(f"The options of reset must be a dict, such as {{'deck': [...]}}, not {brief(options)}.")
        is_seeded = self._is_seeded or seed is not None
        seed = derive_seed(self._seed or 0, 0) if seed is None and is_seeded else as_seed(seed)
        deck = options.get("deck") if options else None
        blank = self._blank if deck is None else self.game.blank(self.options, deck)
        tables = np.zeros(1, self.game.dtype)
        drivers(self.game).reset(tables, blank, np.array([seed], np.int64), _ONE_TABLE)
        if deck is not None and tables[0].status != PLAYING:
            raise InputError("That stacked deck ends the game before anyone has moved.")

        self._tables = tables
        self._seed = seed
        self._is_seeded = is_seeded
        self._deck = None if deck is None else self.game.pack.stacked(blank[0].stock)
        self._moves = []
        self._cached_history = None
        self._resampled = False
        self._bind()

    @property
    def _history(self) -> GameHistory:
        """This game's history. It is made when it is first needed, so an env that never reads it pays nothing."""
        if self._cached_history is None:
            blank = self.game.blank(self.options, self._deck) if self._deck else self._blank
            event_log = EventLog(self.game, [self.options], blank, self._tables, self._moves)
            self._cached_history = GameHistory(event_log)
        return self._cached_history

    def _seat_of(self, agent: str | int) -> int:
        return as_seat(agent, len(self._seats))

    def _checked(self, seat: int, action: Any) -> int:
        """One seat's action as an int. An illegal action is refused only if `on_illegal` is "raise"."""
        number = as_action(action, self._action_count)
        if self.options.on_illegal == "raise" and number not in legal_actions(self.game, self._tables[0], seat):
            raise InputError(refusal(self.game, self._tables[0], seat, number))
        return number

    def _ending(self) -> tuple[bool, bool, int]:
        """For a game that is over: `terminated`, `truncated`, and the seats that forfeited it, as a set of bits."""
        truncated = self._tables["status"].item() == TRUNCATED
        offenders = self._tables["offenders"].item()
        if offenders and not self._warned_of_forfeit:
            self._warned_of_forfeit = True
            warnings.warn(
                "An illegal action forfeited the game. Choose an action where observation['action_mask'] is 1, for "
                "example with action_space.sample(mask), or make the env with on_illegal='raise' or 'substitute'.",
                stacklevel=4,
            )
        return not truncated, truncated, offenders

    @property
    def forfeited(self) -> bool:
        """Whether an illegal action ended the game."""
        return bool(self._tables[0].offenders)

    def observation_space(self, agent: str) -> spaces.Dict:
        """The space of what `observe` returns. Every seat's space is equal."""
        return self.observation_spaces[self.possible_agents[self._seat_of(agent)]]

    def action_space(self, agent: str) -> spaces.Discrete:
        """The space of all the game's actions, whether or not they are legal now. Every seat's space is equal."""
        return self.action_spaces[self.possible_agents[self._seat_of(agent)]]

    def observe(self, agent: str, *, observation_options: ObservationOptions | None = None) -> dict[str, Any]:
        """Get what a seat sees, and which of its actions are legal.

        Args:
            agent: The seat.
            observation_options: Settings of `events` and `memory` to use for this call, in place of the env's own.

        Returns:
            A dict of new arrays. `"observation"` is a vector of `float32`. `"action_mask"` is a vector of `int8`, with
                1 for each legal action. With `events=N`, `"events"` holds the last N events that the seat witnessed.

        Raises:
            InputError: If `observation_options` is not an `ObservationOptions`.
        """
        try:
            seat = self._seats[agent]
        except (KeyError, TypeError):
            seat = self._seat_of(agent)
        tables = self._tables
        observation = np.empty(self._observation_size, _FLOAT32)
        mask = np.empty(self._action_count, _INT8)
        self._observe_one(tables, seat, observation, mask)
        seen: dict[str, Any] = {"observation": observation, "action_mask": mask}
        if observation_options is None:
            if self._has_default_observation:
                return seen
            observation_options = self.observation_options
        elif not isinstance(observation_options, ObservationOptions):
            raise InputError(f"observation_options must be an ObservationOptions, not {brief(observation_options)}.")
        if not observation_options.memory:
            self.game.layout.forget(observation)
        if observation_options.events:
            seen["events"] = self._history.events(seat, observation_options.events)
        return seen

    def history(self, agent: str | int | None = None, start: int = 0) -> list[dict[str, Any]]:
        """List the events that a seat has witnessed since `reset`.

        Args:
            agent: The seat. With None, every event is listed, including those that show hidden cards.
            start: How many of the oldest events to leave out, if you have read them already.

        Returns:
            A dict of JSON data for each event, oldest first. Each dict has the keys `"step"`, `"kind"` and `"text"`,
                and a key for each detail of the event that the seat saw.

        Raises:
            InputError: If `start` is not a whole number of 0 or more.
        """
        start = Allowed("", int, 0, sys.maxsize).check("start", start)
        return self._history.history(None if agent is None else self._seat_of(agent), start)

    def information_state(self, agent: str | int) -> str:
        """Get a seat's whole history as one string, for use as a key in tabular methods such as CFR.

        Args:
            agent: The seat.

        Returns:
            A string that is equal in two games exactly when the seat has seen and done the same in both.
        """
        return self._history.information_state(self._seat_of(agent))

    def state(self) -> Floats:
        """Get the whole table as a vector, for example for a centralised critic.

        Returns:
            A vector of `float32` that includes the hidden cards. `game.state_layout` names its fields.
        """
        return as_vectors(self.game.table, self._tables)[0]  # type: ignore[no-any-return]

    def position(self) -> dict[str, Any]:
        """Get the whole table in a form that a person can read, including the hidden cards.

        Returns:
            JSON data with the keys `"hands"`, `"scores"`, `"dealer"` and `"deal"`, and any that the game adds.
        """
        return descriptions.position(self.game, self._tables[0])

    def action_name(self, action: int) -> str:
        """Say what an action would mean if the seat to move took it now.

        Args:
            action: The action's number. The action need not be legal.

        Returns:
            A short phrase, such as `"ask player_1 for kings"`.

        Raises:
            InputError: If the action is outside the action space.
        """
        return descriptions.action_name(self.game, self._tables[0], as_action(action, self._action_count))

    def gestures(self, agent: str | int) -> dict[int, tuple[str, ...]]:
        """Say what a person would click or type to take each of a seat's legal actions.

        Args:
            agent: The seat.

        Returns:
            A dict from each legal action to the things to click, in order, such as `("rank:K", "seat:1")`.
        """
        return descriptions.gestures(self.game, self._tables[0], self._seat_of(agent))

    def prompt(self, agent: str | int) -> str:
        """Write a prompt that asks a language model for a seat's move.

        Args:
            agent: The seat.

        Returns:
            Text that gives the rules in force, the seat's history, what the seat sees now, and its legal moves.
        """
        return prompt(self._history, self._seat_of(agent))

    def parse(self, agent: str | int, reply: str) -> list[int]:
        """Find the move in a language model's reply to `prompt`.

        Args:
            agent: The seat that is to move.
            reply: The reply. The move is the last thing that it has in square brackets. Reasoning, such as the text in
                `<think>` tags, is skipped, and any markup in the move is ignored.

        Returns:
            The actions of the move. Pass each to `step` in turn, since some moves take several steps.

        Raises:
            InputError: If the reply has no move, or the move is illegal or ambiguous. The message says why, in words
                that can be sent back to the model.
        """
        return parse(self.game, self._tables[0], self._seat_of(agent), reply)

    def worlds(self, agent: str | int, rows: int = 1) -> Worlds:
        """Get the source of resampled worlds that a search agent is given.

        A resampled world is a table that looks the same to a seat, with all that the seat cannot see dealt afresh.

        Args:
            agent: The seat.
            rows: How many worlds each call of `draw` is to give.

        Returns:
            A `Worlds`, from which the true hidden cards cannot be recovered.

        Raises:
            InputError: If the game has no `resample` function, or `rows` is not from 0 to 10,000,000.
        """
        rows = Allowed("", int, 0, MOST_WORLDS).check("rows", rows)
        return worlds_in_play(self.game, self._tables.repeat(rows), self._seat_of(agent), [self.options])

    def resample(self, agent: str | int, seed: int | None = None) -> Self:
        """Copy this env, with all that a seat cannot see dealt afresh.

        Args:
            agent: The seat to which the copy must look the same.
            seed: The seed for the new hidden cards and for future chance. With None, a random seed is used.

        Returns:
            A new env that you can step. It keeps only this seat's history, and has no replay.

        Raises:
            InputError: If the game has no `resample` function, or the seed is not a whole number of 0 or more.
        """
        is_seeded = seed is not None
        seed = as_seed(seed)
        tables = self.worlds(agent)._resampled([seed])
        moves: list[Any] = []
        history = self._history.for_world(self._seat_of(agent), tables, moves)
        # The true moves and history would give the hidden cards away, so `deepcopy` is told what replaces them.
        other = copy.deepcopy(self, {id(self._moves): moves, id(self._history): None})
        other._cached_history = history
        other._tables = tables
        other._seed = seed
        other._deck = None
        other._resampled = True
        other._is_seeded = is_seeded
        return other

    def replay(self) -> dict[str, Any]:
        """Save the game so far, so that `parlour_envs.from_replay` can play it again.

        Returns:
            JSON data that holds the game's id, options, seed and actions, the position reached, and a checksum.

        Raises:
            InputError: If this env came from `resample`.
        """
        position = self.position()
        if self._resampled:
            raise InputError("A resampled world was never dealt from a seed, so it has no replay.")
        data: dict[str, Any] = {
            "format": REPLAY_FORMAT,
            "game": self.game.id,
            "options": {name: value for name, value in self.options.as_json().items() if name != "render_mode"},
            "seed": str(self._seed),  # as text, since many JSON readers round large numbers
            "deck": copy.copy(self._deck),
            "actions": copy.deepcopy(self._moves),
            "steps": len(self._moves),
            "position": position,
        }
        data["checksum"] = replay_checksum(data)
        if is_changed_copy(self.game):
            data["variant"] = True
        return data

    def scene(self, viewer: str | int | None = None) -> Scene:
        """Describe what there is to see, as the data from which pictures are drawn.

        Args:
            viewer: The seat whose view is wanted. With None, the scene shows every hand.

        Returns:
            A `Scene` of piles and notes. A seat's scene holds no card that is hidden from that seat.
        """
        seat = None if viewer is None else self._seat_of(viewer)
        scene = descriptions.scene(
            self.game, self._tables[0], seat, lambda each: self.observe(player(each))["observation"]
        )
        scene.last = scene.last or self._history.last_step_in_words(seat)
        return scene

    def render(self, viewer: str | int | None = None) -> Any:
        """Draw the table, in the way that the env's `render_mode` asks for.

        Args:
            viewer: The seat whose view is wanted. With None, every hand is shown.

        Returns:
            A string for `"ansi"`, or an image array for `"rgb_array"`. For `"human"`, the table is shown and the result
                is None. With no `render_mode`, there is a warning and the result is None.
        """
        if self.render_mode is None:
            warnings.warn(f"render() needs the env to be made with a render_mode: {RENDER_MODES}.", stacklevel=2)
            return None
        return self._renderer.render(self.scene(viewer), self.render_mode)

    def _repr_svg_(self) -> str | None:
        """The picture that a notebook shows for this env."""
        return self._renderer.render(self.scene(), "svg") if "_tables" in vars(self) else None

    def close(self) -> None:
        """Close the window that `render` may have opened."""
        self._renderer.close()
