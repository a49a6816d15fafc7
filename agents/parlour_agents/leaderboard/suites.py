"""A suite fixes what a leaderboard is measured on: a game's options, its deals and a panel of opponents."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.evaluation.duplicate import match_options
from parlour_agents.evaluation.schedule import MOST_DEALS, Entrant
from parlour_agents.formats.documents import read_toml
from parlour_agents.loading import baseline_name, load
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief, unknown
from parlour_envs.core.records import Ints
from parlour_envs.core.table import DERIVED
from parlour_envs.errors import InputError
from parlour_envs.registry import file_of, is_changed_copy, registered_game

SUITE_FORMAT = 1
_DEFAULT_FIRST_SEED = 1_000_000
_DEFAULT_DEALS = 2000
_DEFAULT_SEARCH_DEALS = 100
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
_OFFICIAL_NAME = re.compile(r"(?:(?P<game>\w+)-)?v(?P<version>\d+)")
_VERSIONED_AGENT = re.compile(r"[a-z]+-v\d+(:\d+)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Suite:
    """The fixed conditions under which one game's leaderboard is measured.

    Attributes:
        title: The first word of the suite's name.
        game: The game.
        version: The suite's version, which its author raises after any change.
        options: The game's options.
        seeds: The seed of each deal.
        panel: The opponents against which a score is measured.
        search_deals: The number of deals that a search agent plays against the panel.
        search_cross_deals: The number of deals that a search agent plays in the cross-table.
        search: Whether our agent `search` is entered.
        skill: Whether the game counts towards the overall score. A game of pure luck does not.
        has_other_deals: Whether `--deals` changed the number of deals.
        official_name: The name that finds an official suite, such as `tuxedo-v2`. Other suites have none.
    """

    title: str
    game: Game
    version: int
    options: BaseOptions
    seeds: Ints
    panel: list[Entrant]
    search_deals: int = _DEFAULT_SEARCH_DEALS
    search_cross_deals: int = _DEFAULT_SEARCH_DEALS
    search: bool = False
    skill: bool = True
    has_other_deals: bool = False
    official_name: str = ""

    @property
    def name(self) -> str:
        name = f"{self.title} suite, version {self.version}"
        return f"{name}, changed to {len(self.seeds):,} deals" if self.has_other_deals else name

    def with_deals(self, deals: int) -> "Suite":
        """The same suite on another number of deals, from the same first seed. Such a suite is no longer official."""
        first_seed = int(self.seeds[0])
        deals = Allowed("", int, 2, min(MOST_DEALS, DERIVED - first_seed)).check("--deals", deals)
        if deals == len(self.seeds):
            return self
        return replace(self, seeds=first_seed + np.arange(deals), has_other_deals=True, official_name="")

    def seeds_for(self, agent: Entrant, opponent: Entrant, on_panel: bool = True) -> Ints:
        """The deals that an agent plays against a table of the opponent.

        Search is slow, so a table with a search agent plays only the first deals, divided by the seats that search.
        """
        team_sizes = [len(team) for team in self.game.teams_for(self.options)]
        searching_seats = max(team_sizes) if agent.is_slow else 0
        if opponent.is_slow:
            searching_seats = min(searching_seats + sum(team_sizes) - min(team_sizes), sum(team_sizes))
        if not searching_seats:
            return self.seeds
        deals = self.search_deals if on_panel else self.search_cross_deals
        return self.seeds[: max(2, deals // searching_seats)]


def named_suites(name: Path, games: Sequence[Game]) -> list[Suite]:
    """The suites that `--suite` names: a file, an official suite such as `tuxedo-v1`, or `v1` for all these games."""
    official = _OFFICIAL_NAME.fullmatch(str(name).strip().lower())
    if name.exists() or not official:
        return [read_suite(name)]
    if official["game"]:
        games = [registered_game(official["game"])]
    return [official_suite(game, int(official["version"])) for game in games]


def official_suite(game: Game, version: int | None = None) -> Suite:
    """The suite that comes with a game, by default its newest. A game without one gets a suite on its default rules."""
    game.require_zero_sum("A leaderboard")
    if is_changed_copy(game):
        raise InputError(f"A changed copy of {game.title} would pass for that game on a board. Use `Game.variant`.")
    path = _official_file(game, version)
    suite = replace(read_suite(path, game), title=game.short_id) if path else _default_suite(game)
    if version not in (None, suite.version):
        raise InputError(f"{game.title} has only version {suite.version} of its suite.")
    return replace(suite, official_name=f"{game.short_id}-v{suite.version}")


def _official_file(game: Game, version: int | None) -> Path | None:
    """Our games keep later versions beside the first, as `NAME-v2.toml` and so on. Any other game names one file."""
    first = file_of(game, "suite")
    if first is None or game.suite is not None:
        return first
    later = (first.with_stem(f"{first.stem}-v{number}") for number in itertools.count(2))
    paths = [first, *itertools.takewhile(Path.is_file, later)]
    if version is None:
        return paths[-1]
    if not 1 <= version <= len(paths):
        raise InputError(f"{game.title} has no suite of version {version}. Choose from 1 to {len(paths)}.")
    return paths[version - 1]


def _default_suite(game: Game) -> Suite:
    names = [f"{name}-v0" for name in dict.fromkeys(["random", baseline_name(game)])]
    seeds = _DEFAULT_FIRST_SEED + np.arange(_DEFAULT_DEALS)
    return Suite("default", game, 1, match_options(game, {}), seeds, _load_panel(names, game, Path()))


def read_suite(path: Path, owner: Game | None = None) -> Suite:
    """Read a suite's TOML file. `owner` is the game that comes with this suite, which then need not name the game.

    Raises:
        InputError: If the file cannot be read, or if a key is wrong. The message names the file and the key.
    """
    values = read_toml(path)

    def read(key: str, check: Callable[[Any], Any], default: Any = None) -> Any:
        try:
            if key not in values and default is None:
                raise InputError("It is missing.")
            return check(values.get(key, default))
        except InputError as error:
            raise InputError(f"{path}, key {key!r}: {error}") from None

    def whole_number(key: str, low: int, high: int, default: int | None = None) -> int:
        return read(key, lambda value: Allowed("", int, low, high).check("It", value), default)

    def flag(key: str, default: bool) -> bool:
        return read(key, lambda value: Allowed("", bool).check("It", value), default)

    read("format", _check_format, SUITE_FORMAT)
    for key in values:
        if key not in _KEYS:
            raise InputError(f"{path}, key {key!r}: {unknown('key', key, _KEYS)}")
    game = owner or read("game", registered_game)
    game.require_zero_sum("A leaderboard")
    deals = whole_number("deals", 2, MOST_DEALS)
    search_deals = whole_number("search_deals", 2, MOST_DEALS, min(deals, _DEFAULT_SEARCH_DEALS))
    return Suite(
        title=path.stem,
        game=game,
        version=whole_number("version", 0, 10**6, 1),
        seeds=whole_number("first_seed", 0, DERIVED - deals) + np.arange(deals),
        search_deals=search_deals,
        search_cross_deals=whole_number("search_cross_deals", 2, MOST_DEALS, search_deals),
        search=flag("search", False),
        skill=flag("skill", True),
        options=read("options", lambda table: _check_options(table, game), {}),
        panel=read("panel", lambda names: _load_panel(names, game, path.parent)),
    )


def _check_format(version: Any) -> None:
    if version != SUITE_FORMAT:
        raise InputError(f"This Parlour reads format version {SUITE_FORMAT}, not {brief(version)}.")


def _check_options(table: Any, game: Game) -> BaseOptions:
    if not isinstance(table, dict):
        raise InputError("It must be a table, written [options].")
    return match_options(game, table)


def _load_panel(names: Any, game: Game, folder: Path) -> list[Entrant]:
    """`folder` holds the suite's file. A saved agent is named by its path from there."""
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise InputError(f'It must be a list of agents, such as ["random-v0", "heuristic-v0"], not {brief(names)}.')
    panel: list[Entrant] = []
    for name in map(str.strip, names):
        if (folder / name).is_dir():
            member = Entrant.of(load(folder / name, game), name)
        elif _VERSIONED_AGENT.fullmatch(name):
            member = Entrant.of(load(name, game), name.lower())
        else:  # A suite may come from anyone, so it may not name code to import.
            raise InputError(
                f"{brief(name)} is neither a versioned agent, such as heuristic-v0, nor a saved agent's folder."
            )
        if member.version in [earlier.version for earlier in panel]:
            raise InputError(f"It lists {name} twice.")
        panel.append(member)
    return panel
