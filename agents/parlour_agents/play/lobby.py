"""The open games behind the browser table, and all that is ever sent to a seat."""

import collections
import secrets
import threading
import time
from collections.abc import Sequence
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.loading import built_in_names, load, load_for_games, opponent_name
from parlour_agents.play.sitting import Sitting
from parlour_envs import GAMES, find_game
from parlour_envs.core.game import Game
from parlour_envs.core.options import COMMON_OPTIONS, Allowed, brief, unknown
from parlour_envs.core.scene import Scene, player
from parlour_envs.pictures.arrange import NARROW, WIDE
from parlour_envs.pictures.svg import as_svg
from parlour_envs.registry import registered_game

MOST_GAMES = 200
IDLE_SECONDS = 3600  # after this, a game may give way to a new one
MOST_FRAMES, MOST_LOG = 80, 300


class Refusal(ValueError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class OpenGame:
    """`turn` counts the person's moves. A move must quote it, so that a stale or repeated one is refused."""

    def __init__(self, sitting: Sitting, advisers: dict[str, Agent]) -> None:
        self.sitting, self.advisers = sitting, advisers
        self.turn, self.used, self.lock = 0, time.monotonic(), threading.Lock()
        self.log: collections.deque[str] = collections.deque(maxlen=MOST_LOG)

    def play(self, action: int | None) -> list[tuple[Scene, str]]:
        frames: collections.deque[tuple[Scene, str]] = collections.deque(maxlen=MOST_FRAMES)
        for scene, words in self.sitting.play(action):
            frames.append((scene, words))
            self.log += [words] * bool(words)
        return list(frames)

    def move(self, turn: Any, action: Any) -> list[tuple[Scene, str]]:
        if type(turn) is not int or turn != self.turn or self.sitting.over:
            raise Refusal(409, "That move is stale: the game has moved on.")
        if type(action) is not int or action not in self.sitting.moves():
            raise ValueError(f"{brief(action)} is not a legal move. Legal: {list(self.sitting.moves())}.")
        self.turn += 1
        return self.play(action)

    def hint(self, name: Any) -> list[dict[str, Any]]:
        if not isinstance(name, str) or name not in self.advisers:
            raise ValueError(unknown("agent", name, self.advisers))
        if self.sitting.over:
            raise Refusal(409, "The game is over.")
        named = self.sitting.env.action_name
        return [{"name": named(action), "chance": chance} for action, chance in self.sitting.hint(self.advisers[name])]

    def replay(self) -> dict[str, Any]:
        if not self.sitting.over:
            raise Refusal(409, "A replay holds every card, so it is ready only when the game is over.")
        return self.sitting.env.replay()

    def view(self, frames: Sequence[tuple[Scene, str]], narrow: bool) -> dict[str, Any]:
        """Made only from the seat's own scenes and legal moves."""
        sitting, width = self.sitting, NARROW if narrow else WIDE
        moves = sitting.moves().items()
        return {
            "game": sitting.env.game.short_id,
            "turn": self.turn,
            "table": as_svg(sitting.scene, width),
            "frames": [{"table": as_svg(scene, width), "words": words} for scene, words in frames],
            "moves": [
                {"action": action, "name": sitting.env.action_name(action), "gesture": how} for action, how in moves
            ],
            "log": list(self.log),
            "result": sitting.scene.result,
            "opponents": [f"{player(seat)}: {agent.name}" for seat, agent in sitting.agents.items()],
            "advisers": list(self.advisers),
        }


class Lobby:
    """A request can choose only among the agents that are loaded here, by their names."""

    def __init__(self, extra_agents: Sequence[str] = (), games: Sequence[str | Game] = ()) -> None:
        self.agents: dict[Game, dict[str, Agent]] = {}
        for game in map(find_game, games or GAMES):
            names = [opponent_name(game), *reversed(built_in_names(game))]
            self.agents[game] = {name: load(name, game) for name in dict.fromkeys(names)}
        for spec in extra_agents:
            for agent in load_for_games(spec, list(self.agents)):
                self.agents[agent.game][agent.name] = agent
        self.games: dict[str, OpenGame] = {}
        self._lock = threading.Lock()

    def catalogue(self) -> list[dict[str, Any]]:
        return [
            {"name": game.short_id, "title": game.title, "agents": list(agents), "options": _describe_options(game)}
            for game, agents in self.agents.items()
        ]

    def game(self, name: object) -> Game:
        if (game := registered_game(name)) not in self.agents:
            raise ValueError(unknown("game", name, [each.short_id for each in self.agents]))
        return game

    def open(self, request: dict[str, Any]) -> tuple[str, OpenGame]:
        game, options, names = self.game(request.get("game", "")), request.get("options", {}), request.get("opponents")
        if not isinstance(options, dict) or set(options) & set(COMMON_OPTIONS):
            raise ValueError("options must be an object that holds only rules of the game.")
        game.configure(options)
        offered, names = self.agents[game], names if isinstance(names, list) else [names or opponent_name(game)]
        for name in names:
            if not isinstance(name, str) or name not in offered:
                raise ValueError(unknown("agent", name, offered))
        seat = Allowed("", int, 0, game.table.SEATS - 1).check("seat", request.get("seat", 0))
        opened = OpenGame(Sitting(game, options, [offered[name] for name in names], seat, request.get("seed")), offered)
        with self._lock:
            if len(self.games) >= MOST_GAMES:
                self._make_room()
            key = secrets.token_urlsafe(16)
            self.games[key] = opened
        return key, opened

    def find(self, key: str) -> OpenGame:
        if (found := self.games.get(key)) is None:
            raise Refusal(404, "That game is no longer open.")
        found.used = time.monotonic()
        return found

    def close(self, key: str) -> None:
        with self._lock:
            self.games.pop(key, None)

    def _make_room(self) -> None:
        stale = time.monotonic() - IDLE_SECONDS
        spare = [key for key, each in self.games.items() if each.sitting.over or each.used < stale]
        if not spare:
            raise Refusal(429, f"{MOST_GAMES} games are open, which is the limit. Finish one, or restart the server.")
        del self.games[min(spare, key=lambda key: self.games[key].used)]


def _describe_options(game: Game) -> list[dict[str, Any]]:
    defaults = game.configure({}).as_json(whole=True)
    return [
        {"name": name, "default": defaults[name], **vars(allowed), "kind": allowed.kind.__name__}
        for name, allowed in game.options.allowed().items()
        if name not in COMMON_OPTIONS
    ]
