"""One open game at the browser table, and all that is ever sent to its seat. Each request does bounded work."""

import asyncio
import collections
import copy
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.play.frames import FrameBuilder, Json, name_of
from parlour_agents.play.menus import menu, move_in_words
from parlour_agents.play.replay_files import replay_page
from parlour_agents.play.table_game import TableGame
from parlour_envs.core.options import brief, unknown
from parlour_envs.core.scene import Scene, player
from parlour_envs.errors import InputError
from parlour_envs.pictures.arrange import NARROW, WIDE
from parlour_envs.pictures.svg import as_svg

SECONDS = 0.25  # after which a request begins no further step
MOST_FRAMES, MOST_LINES, MOST_REPLAY_STEPS = 80, 5000, 5000
# `/move` has always played on to the person's next move. So it tries harder, and then offers the action `GO_ON`.
GO_ON, MOVE_STEPS, MOVE_SECONDS, MOST_WORDS = -1, 100, 2.0, 300


class Refusal(InputError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class BrowserGame:
    """`turn` counts the requests that changed it. Each must quote that, so that a stale or repeated one is refused."""

    def __init__(self, table_game: TableGame, advisers: dict[str, Agent]) -> None:
        assert table_game.seat is not None
        self.table_game, self.seat, self.advisers = table_game, table_game.seat, advisers
        self.turn, self.used, self.is_closed, self._knows_is_out = 0, time.monotonic(), False, False
        self.lock = asyncio.Lock()  # a request that waits for it holds no thread
        self.builder = FrameBuilder(table_game.env, self.seat)
        self._unsent = collections.deque(self.builder.follow())
        self._frame = self._unsent[0]
        self._lines: list[Json] = []
        self._words: collections.deque[str] = collections.deque(maxlen=MOST_WORDS)
        self._before_move: tuple[Any, Scene, FrameBuilder, Json] | None = None
        self._replay_page: str | None = None

    def _take_turn(self, turn: Any, action: Any, is_due: bool) -> None:
        if type(turn) is not int or turn != self.turn or (self.table_game.over and not self._unsent):
            raise Refusal(409, "That move is stale: the game has moved on.")
        legal: list[Any] = list(self.table_game.moves()) if is_due else [GO_ON]
        if type(action) is not int or action not in legal:
            raise InputError(f"{brief(action)} is not a legal move. Legal: {legal}.")
        self.turn += 1

    def _step(self, action: int | None = None) -> str | None:
        """Returns the news, as `TableGame.step` does."""
        table_game, unfinished = self.table_game, self.table_game.env.game.host.unfinished
        if action is not None:
            if unfinished and not self._before_move:
                env, builder = copy.deepcopy((table_game.env, self.builder), {id(self.builder.host): self.builder.host})
                self._before_move = env, table_game.scene, builder, self._frame
            self.builder.has_moved()
        words = table_game.step(action)
        if not (unfinished and unfinished(table_game.env._tables[0])):
            self._before_move = None
        self._unsent += self.builder.follow()
        self._words += [words] if words else []
        return words

    def _may_go_on(self) -> bool:
        return not (self.is_closed or self.table_game.over or self.table_game.awaits_person())

    def _send(self) -> Json:
        self._frame = self._unsent.popleft()
        self._lines += self._frame["lines"]
        self._knows_is_out |= "out" in (self._frame["sheet"] or ())
        if len(self._lines) > MOST_LINES:  # the amounts must still add up
            gains: collections.Counter[int] = collections.Counter()
            for line in self._lines[: MOST_LINES // 2]:
                gains.update(line["gains"])
            self._lines[: MOST_LINES // 2] = [{"text": "Earlier in the game.", "gains": dict(gains), "cards": []}]
        return self._frame

    def _is_due(self) -> bool:
        return not self._unsent and not self._frame["sheet"] and self.table_game.awaits_person()

    def play(self, turn: Any, action: Any = GO_ON, skip: Any = False) -> Json:
        """Play on to the person's next move or the next score sheet, or for as long as one request may.

        With `skip`, the frames are run together, and a player who is out is not stopped by a score sheet.
        """
        if not isinstance(skip, bool):
            raise InputError(f"skip must be true or false, not {brief(skip)}.")
        self._take_turn(turn, action, self._is_due())
        deadline, frames = time.monotonic() + SECONDS, list[Json]()
        if action != GO_ON:
            self._step(action)
        elif self._frame["sheet"] and not self._unsent:
            self._unsent.append(self._frame | {"lines": [], "sheet": None})
        while self._unsent or (self._may_go_on() and time.monotonic() < deadline):
            if not self._unsent:
                self._step()
            if (sheet := self._unsent[0]["sheet"]) and skip and self._knows_is_out and not sheet.get("over"):
                self._unsent[0]["sheet"] = sheet = None
            frames.append(self._send())
            if sheet or (len(frames) >= MOST_FRAMES and not skip):
                break
        if skip and frames:
            frames = [frames[-1] | {"lines": [line for frame in frames for line in frame["lines"]]}]
        return self.state(frames)

    def take_back(self, turn: Any) -> Json:
        if not self._before_move:
            raise Refusal(409, "There is no unfinished move to take back.")
        self._take_turn(turn, GO_ON, False)
        self.table_game.env, self.table_game.scene, self.builder, self._frame = self._before_move
        self._before_move = None
        return self.state([self._frame | {"lines": []}])

    def state(self, frames: Sequence[Json]) -> Json:
        """With neither a `menu` nor a sheet in the last frame, the page asks to go on."""
        moves = menu(self.table_game.env, self.seat, self._frame["scene"]) if self._is_due() else None
        facts = {"is_out": self._knows_is_out, "can_take_back": self._before_move is not None}
        return {"turn": self.turn, "frames": frames, "menu": moves, **facts}

    def whole_state(self) -> Json:
        env, host, agents = self.table_game.env, self.builder.host, self.table_game.agents
        seats = [
            {"name": name_of(seat, self.seat), "agent": agents[seat].name if seat in agents else None}
            for seat in range(env.options.num_players)
        ]
        about = {"game": env.game.short_id, "title": env.game.title, "seat": self.seat, "seats": seats}
        about |= {"unit": host.unit(env.options), "idle": host.idle, "tick": host.tick, "advisers": list(self.advisers)}
        return about | {"log": self._lines} | self.state([self._frame | {"lines": []}])

    def hint(self, name: Any) -> list[Json]:
        if not isinstance(name, str) or name not in self.advisers:
            raise InputError(unknown("agent", name, self.advisers))
        if not self.table_game.awaits_person():
            raise Refusal(409, "The game is over." if self.table_game.over else "It is not your move.")
        env = self.table_game.env
        return [
            {"name": env.action_name(action), "words": move_in_words(env, self.seat, action), "chance": chance}
            for action, chance in self.table_game.hint(self.advisers[name])
        ]

    def replay(self) -> Json:
        if not self.table_game.over:
            raise Refusal(409, "A replay holds every card, so it is ready only when the game is over.")
        return self.table_game.replay()

    def replay_page(self) -> str:
        if (replay := self.replay())["steps"] > MOST_REPLAY_STEPS:
            raise Refusal(413, f"That game has over {MOST_REPLAY_STEPS:,} steps. Save it, and use `parlour replay`.")
        self._replay_page = self._replay_page or replay_page(replay, self.seat, [None, self.seat])
        return self._replay_page

    def play_to_move(self, action: int = GO_ON) -> list[tuple[Scene, str]]:
        """For `/move`, which stops at no score sheet."""
        return list(collections.deque(self._news(None if action == GO_ON else action), MOST_FRAMES))

    def _news(self, action: int | None) -> Iterator[tuple[Scene, str]]:
        deadline = time.monotonic() + MOVE_SECONDS
        for steps in itertools.count():
            while self._unsent:
                self._send()
            if action is None and not (self._may_go_on() and (steps < MOVE_STEPS or time.monotonic() < deadline)):
                return
            words, action = self._step(action), None
            if words is not None:
                yield self.table_game.scene, words

    def move(self, turn: Any, action: Any) -> list[tuple[Scene, str]]:
        self._take_turn(turn, action, self.table_game.awaits_person())
        return self.play_to_move(action)

    def view(self, frames: Sequence[tuple[Scene, str]], narrow: bool) -> Json:
        """The table as pictures in SVG."""
        table_game, width = self.table_game, NARROW if narrow else WIDE
        moves = [{"action": GO_ON, "name": "go on", "gesture": ["say:go on"]}] * (not table_game.over)
        if table_game.awaits_person():
            gestures = table_game.moves().items()
            moves = [
                {"action": each, "name": table_game.env.action_name(each), "gesture": how} for each, how in gestures
            ]
        return {
            "game": table_game.env.game.short_id,
            "turn": self.turn,
            "table": as_svg(table_game.scene, width),
            "frames": [{"table": as_svg(scene, width), "words": words} for scene, words in frames],
            "moves": moves,
            "log": list(self._words),
            "result": table_game.scene.result,
            "opponents": [f"{player(seat)}: {agent.name}" for seat, agent in table_game.agents.items()],
            "advisers": list(self.advisers),
        }
