"""The games and agents that the browser table offers, and the games that are open."""

import secrets
import threading
import time
from collections.abc import Sequence
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.loading import built_in_names, describe, load, load_for_games, opponent_name
from parlour_agents.play.browser_game import BrowserGame, Refusal
from parlour_agents.play.table_game import TableGame
from parlour_envs import GAMES, Lineup, find_game
from parlour_envs.core.game import Game
from parlour_envs.core.hosting import Wording
from parlour_envs.core.options import COMMON_OPTIONS, Allowed, BaseOptions, unknown
from parlour_envs.core.scene import Token
from parlour_envs.errors import InputError
from parlour_envs.registry import registered_game

MOST_GAMES = 200
IDLE_SECONDS = 3600  # after this, a game may give way to a new one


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
        self.games: dict[str, BrowserGame] = {}
        self._lock = threading.Lock()

    def catalogue(self) -> list[dict[str, Any]]:
        return [
            {"name": game.short_id, "title": game.title, "agents": list(agents), "options": _describe_options(game)}
            | {"opponents": {each[0]: describe(*each)._asdict() for each in agents.items()}, **_describe_game(game)}
            for game, agents in self.agents.items()
        ]

    def game(self, name: object) -> Game:
        if (game := registered_game(name)) not in self.agents:
            raise InputError(unknown("game", name, [each.short_id for each in self.agents]))
        return game

    def open(self, request: dict[str, Any]) -> tuple[str, BrowserGame]:
        game, options, names = self.game(request.get("game", "")), request.get("options", {}), request.get("opponents")
        checked_rules(game, options)
        offered, names = self.agents[game], names if isinstance(names, list) else [names or opponent_name(game)]
        for name in names:
            if not isinstance(name, str) or name not in offered:
                raise InputError(unknown("agent", name, offered))
        seat = Allowed("", int, 0, game.table.SEATS - 1).check("seat", request.get("seat", 0))
        if isinstance(seed := request.get("seed"), str) and seed.isdecimal() and len(seed) < 20:
            seed = int(seed)  # a browser would round a large number
        agents = [offered[name] for name in names]
        opponents = agents[0] if len(agents) == 1 else Lineup(*agents)
        opened = BrowserGame(TableGame(game, options, opponents, seat, seed), offered)
        with self._lock:
            if len(self.games) >= MOST_GAMES:
                self._make_room()
            key = secrets.token_urlsafe(16)
            self.games[key] = opened
        return key, opened

    def find(self, key: str) -> BrowserGame:
        if (found := self.games.get(key)) is None:
            raise Refusal(404, "That game is no longer open.")
        found.used = time.monotonic()
        return found

    def close(self, key: str) -> None:
        with self._lock:
            if closed := self.games.pop(key, None):
                closed.is_closed = True

    def _make_room(self) -> None:
        stale = time.monotonic() - IDLE_SECONDS
        spare = [key for key, each in self.games.items() if each.table_game.over or each.used < stale]
        if not spare:
            raise Refusal(429, f"{MOST_GAMES} games are open, which is the limit. Finish one, or restart the server.")
        del self.games[min(spare, key=lambda key: self.games[key].used)]


def checked_rules(game: Game, options: Any) -> BaseOptions:
    if not isinstance(options, dict) or set(options) & set(COMMON_OPTIONS):
        raise InputError("options must be an object that holds only rules of the game.")
    return game.configure(options)


def _describe_game(game: Game) -> dict[str, Any]:
    host = game.host
    emblem = [vars(each) if isinstance(each, Token) else each for each in host.emblem or (None,) * 3]
    return {"line": host.line, "goal": host.goal, "emblem": emblem, "lengths": list(map(list, host.lengths.items()))}


def _describe_options(game: Game) -> list[dict[str, Any]]:
    defaults, described = game.configure({}).as_json(whole=True), []
    for name, allowed in game.options.allowed().items():
        given = game.host.options.get(name, allowed.meaning[:1].upper() + allowed.meaning[1:])
        label, words, example = Wording(given) if isinstance(given, str) else given
        shown = {"label": label, "words": dict(words), "example": example or str(defaults[name] or "")}
        if name not in COMMON_OPTIONS:
            described.append({"name": name, "default": defaults[name], **vars(allowed), **shown})
            described[-1]["kind"] = allowed.kind.__name__
    return described
