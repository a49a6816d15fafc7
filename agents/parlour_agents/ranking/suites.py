"""A suite freezes what a leaderboard is measured on: a game's options, its deals and a panel of opponents."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.documents import read_toml, shipped
from parlour_agents.loading import load
from parlour_agents.matches import MOST_DEALS
from parlour_agents.pairings import Entrant
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief, unknown
from parlour_envs.core.records import Ints
from parlour_envs.core.table import DERIVED
from parlour_envs.registry import find_game

SUITE_FORMAT = 1
_KEYS = ("format", "game", "version", "first_seed", "deals", "search_deals", "panel", "options")


@dataclass(frozen=True, eq=False)
class Suite:
    path: Path
    game: Game
    version: int
    options: BaseOptions
    seeds: Ints
    search_deals: int
    panel: list[Entrant]

    @property
    def name(self) -> str:
        return f"{self.path.stem} suite, version {self.version}"

    @property
    def key(self) -> str:
        """Names all that a block of results depends on, but for its agents and its deals."""
        content = json.dumps([self.game.id, self.options.as_json()], sort_keys=True)
        return f"{self.game.id}-{hashlib.sha256(content.encode()).hexdigest()[:12]}"

    def seeds_for(self, agent: Entrant, field: Entrant) -> Ints:
        """Search is slow, so it plays the first `search_deals`, or a share of them where it fills a table."""
        searchers = agent.searches + field.searches * (self.options.num_players - 1)
        return self.seeds[: max(2, self.search_deals // searchers)] if searchers else self.seeds


def official_suite(game: Game) -> Suite:
    return read_suite(shipped("seeds") / f"{game.name}.toml")


def read_suite(path: Path) -> Suite:
    values, key = read_toml(path), ""

    def read(name: str, default: Any = None) -> Any:
        nonlocal key
        key = name
        if name not in values and default is None:
            raise ValueError("It is missing.")
        return values.get(name, default)

    def whole(name: str, low: int, high: int, default: int | None = None) -> int:
        return Allowed("", int, low, high).check("It", read(name, default))

    try:
        if (found := read("format", SUITE_FORMAT)) != SUITE_FORMAT:
            raise ValueError(f"This Parlour reads format version {SUITE_FORMAT}, not {brief(found)}.")
        for key in values:
            if key not in _KEYS:
                raise ValueError(unknown("key", key, _KEYS))
        game, version, deals = find_game(read("game")), whole("version", 0, 10**6, 1), whole("deals", 2, MOST_DEALS)
        seeds = whole("first_seed", 0, DERIVED - deals) + np.arange(deals)
        search_deals = whole("search_deals", 2, MOST_DEALS, min(deals, 100))
        if not isinstance(read("options", {}), dict):
            raise ValueError("It must be a table, written [options].")
        options = game.configure(read("options", {}) | {"on_illegal": "raise"})
        return Suite(path, game, version, options, seeds, search_deals, _panel(read("panel"), game, path.parent))
    except ValueError as error:
        raise ValueError(f"{path}, key {key!r}: {error}") from None


def _panel(names: Any, game: Game, folder: Path) -> list[Entrant]:
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f'It must be a list of agents, such as ["random-v0", "heuristic-v0"], not {brief(names)}.')
    panel: list[Entrant] = []
    for name in map(str.strip, names):
        saved = (folder / name).is_dir()
        if not saved and not re.fullmatch(r"[a-z]+-v\d+(:\d+)?", name, re.IGNORECASE):
            # A suite may come from anyone, so it may not name code to import.
            raise ValueError(
                f"{brief(name)} is neither a versioned agent, such as heuristic-v0, nor a saved agent's folder."
            )
        panel.append(Entrant.of(load(folder / name if saved else name, game), name if saved else name.lower()))
        if panel[-1].version in [each.version for each in panel[:-1]]:
            raise ValueError(f"It lists {name} twice.")
    return panel
