"""`parlour leaderboard`: enter the agents, play, rank, and write the site."""

import dataclasses
import datetime
from collections.abc import Sequence
from pathlib import Path

import parlour_envs
from parlour_agents.base import Agent
from parlour_agents.evaluation.matches import runs_of
from parlour_agents.evaluation.schedule import Entrant, distinct_names
from parlour_agents.formats.shell import command_line
from parlour_agents.leaderboard.exploits import find_exploits
from parlour_agents.leaderboard.results import Json, overall, rank
from parlour_agents.leaderboard.site import write_site
from parlour_agents.leaderboard.store import RESULTS_FORMAT
from parlour_agents.leaderboard.suites import Suite, named_suites, official_suite
from parlour_agents.leaderboard.tournament import Entry, Tournament, play
from parlour_agents.loading import built_in_names, load, load_for_games, names_model, shipped_folders, split_label
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.registry import GAMES, OURS, find_game
from parlour_envs.utils.imports import names_code

Flags = list[tuple[str, str]]


def _command(flags: Flags) -> str:
    return command_line(["parlour", "leaderboard", "--out", "site", *(word for flag in flags for word in flag)])


def _suites(games: Sequence[str], names: Sequence[Path]) -> list[tuple[Suite, Flags]]:
    """Each with the flags that choose it alone."""
    chosen = {find_game(name): name for name in games}  # a suite may need these
    own = [(suite, name) for name in names for suite in named_suites(name, list(chosen) or list(GAMES.values()))]
    flags = {game: [("--game", name if names_code(name) else game.short_id)] for game, name in chosen.items()}
    suites = [
        (official_suite(game), flags.get(game, [("--game", game.short_id)]))
        for game in chosen or ([] if own else GAMES.values())
        if game not in [suite.game for suite, _ in own]
    ]
    for suite, name in own:
        is_needed = names_code(chosen.get(suite.game))
        suites.append((suite, [*flags.get(suite.game, [])[:is_needed], ("--suite", suite.known_as or str(name))]))
    return suites


def _guests(spec: str, games: list[Game]) -> list[tuple[str, list[Agent]]]:
    """`[NAME=]AGENT` as a name and its runs, for each of the games that it can play."""
    label, source = split_label(spec)
    if (runs := runs_of(source)) == [source]:
        return [(agent.name, [agent]) for agent in load_for_games(spec, games)]
    loaded = [load(run) for run in runs]
    methods = [[each for each in loaded if each.game is game] for game in games]
    if not any(methods):
        raise InputError(f"The runs in {source} play {loaded[0].game.title}, which is not on this leaderboard.")
    return [(label or source, method) for method in methods if method]


def _entries(suite: Suite, guests: list[tuple[str, list[Agent]]]) -> list[Entry]:
    ours = [name for name in built_in_names(suite.game) if name != "search" or suite.search]
    ours += [f"ppo-v{version}" for version in range(len(shipped_folders(suite.game)) - 1)]
    players = [(name, [load(name, suite.game)]) for name in ours] + guests
    # A name in the panel stands for that member, and no other agent.
    taken = [m.name for m in suite.panel if (m.name, m.version) not in [(name, r[0].version) for name, r in players]]
    names, entries = distinct_names(taken + [name for name, _ in players])[len(taken) :], []
    for name, (_, runs) in zip(names, players, strict=True):
        entrants = [Entrant.of(run, name) for run in runs]
        if runs[1:]:
            entrants = [
                dataclasses.replace(e, name=f"{name} ({run.name})") for e, run in zip(entrants, runs, strict=True)
            ]
        entries.append(Entry(name, entrants))
    return entries


def _overall(suites: Sequence[Suite], boards: Sequence[Json]) -> list[Json]:
    """It means one thing only: the newest official suites of all our games of skill."""
    if len(suites) < 2:
        return []
    wanted = {suite.known_as for suite in map(official_suite, OURS) if suite.skill}
    counted = {suite.known_as: board for suite, board in zip(suites, boards, strict=True) if suite.known_as in wanted}
    return overall(list(counted.values())) if len(counted) == len(wanted) else []


def build_leaderboard(
    out: Path,
    games: Sequence[str] = (),
    suite_files: Sequence[Path] = (),
    agents: Sequence[str] = (),
    store: Path | None = None,
    workers: int = 1,
    ray: str | None = None,
) -> tuple[Json, int, int]:
    """Returns the results, and how many blocks of deals were played and were found in the store."""
    if any(names_model(split_label(spec)[1]) for spec in agents):
        raise InputError("A leaderboard would ask a language model about thousands of deals. Use `parlour match`.")
    suites, choices = zip(*_suites(games, suite_files), strict=True)
    guests = [(spec, each) for spec in agents for each in _guests(spec, list(dict.fromkeys(s.game for s in suites)))]
    tournaments, commands = [], []
    for suite, choice in zip(suites, choices, strict=True):
        entered = [(spec, guest) for spec, guest in guests if guest[1][0].game is suite.game]
        tournaments.append(Tournament(suite, _entries(suite, [guest for _, guest in entered])))
        commands.append(_command([*choice, *(("--agent", spec) for spec, _ in entered)]))
    out.mkdir(parents=True, exist_ok=True)
    played, stored = play(tournaments, store or out / "results", workers, ray)
    folders = [Path(source).parent for _, source in map(split_label, agents) if Path(source).is_dir()]
    exploits = find_exploits([*folders, *(each for suite in suites for each in shipped_folders(suite.game))])
    boards = [rank(tournament, command, exploits) for tournament, command in zip(tournaments, commands, strict=True)]
    flags = [flag for choice in choices for flag in choice] if games or suite_files else []
    results = {"format": RESULTS_FORMAT, "parlour": parlour_envs.__version__, "date": str(datetime.date.today())}
    results |= {"command": _command([*flags, *(("--agent", spec) for spec in agents)])}
    results |= {"overall": _overall(suites, boards), "games": boards}
    write_site(results, out)
    return results, played, stored
