"""A suite freezes what a leaderboard is measured on: a game's options, its deals and a panel of opponents."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.evaluation.duplicate import arena_options
from parlour_agents.evaluation.schedule import MOST_DEALS, Entrant
from parlour_agents.formats.documents import read_toml
from parlour_agents.loading import baseline_name, load
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief, unknown
from parlour_envs.core.records import Ints
from parlour_envs.core.table import DERIVED
from parlour_envs.errors import InputError
from parlour_envs.registry import file_of, registered_game

SUITE_FORMAT = 1
_DEFAULT_FIRST_SEED, _DEFAULT_DEALS, _SEARCH_DEALS = 1_000_000, 2000, 100
_KEYS = (
    "format",
    "game",
    "version",
    "first_seed",
    "deals",
    "search_deals",
    "search_cross_deals",
    "search",
    "skill",
    "panel",
    "options",
)
_OFFICIAL = re.compile(r"(?:(\w+)-)?v(\d+)")


@dataclass(frozen=True, eq=False)
class Suite:
    title: str
    game: Game
    version: int
    options: BaseOptions
    seeds: Ints
    search_deals: int
    panel: list[Entrant]
    search_cross_deals: int
    search: bool = False  # whether our `search` is entered
    skill: bool = True
    known_as: str = ""  # the name that finds an official suite

    @property
    def name(self) -> str:
        return f"{self.title} suite, version {self.version}"

    def seeds_for(self, agent: Entrant, field: Entrant, on_panel: bool = True) -> Ints:
        """Search is slow, so it plays only the first deals, or a share of those where it fills a table."""
        searchers = agent.searches + field.searches * (self.options.num_players - 1)
        deals = self.search_deals if on_panel else self.search_cross_deals
        return self.seeds[: max(2, deals // searchers)] if searchers else self.seeds


def official_suite(game: Game, version: int | None = None) -> Suite:
    """The game's own suite, by default its newest. One that brings none has one on its default rules."""
    path = file_of(game, "suite")
    if path and game.suite is None:
        later = (path.with_stem(f"{path.stem}-v{each}") for each in itertools.count(2))
        versions = dict(enumerate([path, *itertools.takewhile(Path.is_file, later)], 1))
        if (path := versions.get(len(versions) if version is None else version)) is None:
            raise InputError(f"{game.title} has no suite of version {version}. Choose from 1 to {len(versions)}.")
    if path:
        suite = replace(read_suite(path, game), title=game.short_id)
    else:
        panel = _panel([f"{name}-v0" for name in dict.fromkeys(["random", baseline_name(game)])], game, Path())
        seeds = _DEFAULT_FIRST_SEED + np.arange(_DEFAULT_DEALS)
        suite = Suite("default", game, 1, arena_options(game, {}), seeds, _SEARCH_DEALS, panel, _SEARCH_DEALS)
    if version not in (None, suite.version):
        raise InputError(f"{game.title} has only version {suite.version} of its suite.")
    return replace(suite, known_as=f"{game.short_id}-v{suite.version}")


def named_suites(name: Path, games: Sequence[Game]) -> list[Suite]:
    """A file, or an official suite such as `tuxedo-v1`, or with a bare `v1` that of each of these games."""
    if name.exists() or not (found := _OFFICIAL.fullmatch(str(name).strip().lower())):
        return [read_suite(name)]
    return [official_suite(game, int(found[2])) for game in ([registered_game(found[1])] if found[1] else games)]


def read_suite(path: Path, owner: Game | None = None) -> Suite:
    """`owner` is the game that brings this suite, which then need not name it."""
    values, key = read_toml(path), ""

    def read(name: str, default: Any = None) -> Any:
        nonlocal key
        key = name
        if name not in values and default is None:
            raise InputError("It is missing.")
        return values.get(name, default)

    def whole(name: str, low: int, high: int, default: int | None = None) -> int:
        return Allowed("", int, low, high).check("It", read(name, default))

    try:
        if (found := read("format", SUITE_FORMAT)) != SUITE_FORMAT:
            raise InputError(f"This Parlour reads format version {SUITE_FORMAT}, not {brief(found)}.")
        for key in values:
            if key not in _KEYS:
                raise InputError(unknown("key", key, _KEYS))
        game = owner or registered_game(read("game"))
        version, deals = whole("version", 0, 10**6, 1), whole("deals", 2, MOST_DEALS)
        seeds = whole("first_seed", 0, DERIVED - deals) + np.arange(deals)
        search_deals = whole("search_deals", 2, MOST_DEALS, min(deals, _SEARCH_DEALS))
        cross_deals = whole("search_cross_deals", 2, MOST_DEALS, search_deals)
        flags = [Allowed("", bool).check("It", read(*each)) for each in (("search", False), ("skill", True))]
        if not isinstance(read("options", {}), dict):
            raise InputError("It must be a table, written [options].")
        options = arena_options(game, read("options", {}))
        panel = _panel(read("panel"), game, path.parent)
        return Suite(path.stem, game, version, options, seeds, search_deals, panel, cross_deals, *flags)
    except ValueError as error:
        raise InputError(f"{path}, key {key!r}: {error}") from None


def _panel(names: Any, game: Game, folder: Path) -> list[Entrant]:
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise InputError(f'It must be a list of agents, such as ["random-v0", "heuristic-v0"], not {brief(names)}.')
    panel: list[Entrant] = []
    for name in map(str.strip, names):
        saved = (folder / name).is_dir()
        if not saved and not re.fullmatch(r"[a-z]+-v\d+(:\d+)?", name, re.IGNORECASE):
            # A suite may come from anyone, so it may not name code to import.
            raise InputError(
                f"{brief(name)} is neither a versioned agent, such as heuristic-v0, nor a saved agent's folder."
            )
        panel.append(Entrant.of(load(folder / name if saved else name, game), name if saved else name.lower()))
        if panel[-1].version in [each.version for each in panel[:-1]]:
            raise InputError(f"It lists {name} twice.")
    return panel
