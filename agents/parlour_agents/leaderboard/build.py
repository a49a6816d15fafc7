"""Build a leaderboard: load the agents, play the games, rank the agents and write the site."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import parlour_envs
from parlour_agents.base import Agent
from parlour_agents.evaluation.run_folders import runs_of
from parlour_agents.evaluation.schedule import Entrant, distinct_names
from parlour_agents.formats.shell import command_line
from parlour_agents.leaderboard.exploits import find_exploits
from parlour_agents.leaderboard.results import Json, board_of, overall
from parlour_agents.leaderboard.site import write_site
from parlour_agents.leaderboard.store import RESULTS_FORMAT
from parlour_agents.leaderboard.suites import Suite, named_suites, official_suite
from parlour_agents.leaderboard.tournament import Entry, Tournament, play_tournaments
from parlour_agents.loading import (
    built_in_names,
    load,
    load_for_games,
    names_language_model,
    shipped_folders,
    split_label,
)
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.registry import GAMES, OURS, find_game
from parlour_envs.utils.imports import names_code

Flags = list[tuple[str, str]]  # command-line flags with their values, such as ("--game", "gofish")


class _Competitor(NamedTuple):
    """An agent that is loaded for one game, or a method with several runs."""

    name: str
    runs: list[Agent]

    @property
    def game(self) -> Game:
        return self.runs[0].game


def build_leaderboard(
    out: Path,
    games: Sequence[str] = (),
    suite_files: Sequence[Path] = (),
    agents: Sequence[str] = (),
    store: Path | None = None,
    workers: int = 1,
    ray: str | None = None,
) -> tuple[Json, int, int]:
    """Rank some agents beside our own, and write the site.

    Args:
        out: The folder for the site.
        games: The games to rank on their official suites. With no games and no suites, every game is ranked.
        suite_files: Suites, each as a file or as the name of an official suite.
        agents: The user's agents, each written as `[NAME=]AGENT`.
        store: The folder of stored results. The default is `results/` inside `out`.
        workers: The number of processes.
        ray: The address of a Ray cluster, or `""` to start one on this machine.

    Returns:
        The results as JSON data, the number of blocks of deals that were played, and the number found in the store.

    Raises:
        InputError: If a game, a suite or an agent cannot be loaded, or if an agent is a language model.
    """
    sources = [split_label(spec)[1] for spec in agents]
    if any(map(names_language_model, sources)):
        raise InputError("A leaderboard would ask a language model about thousands of deals. Use `parlour match`.")
    suites, suite_flags = zip(*_choose_suites(games, suite_files), strict=True)
    ranked_games = list(dict.fromkeys(suite.game for suite in suites))
    entered = [(spec, competitor) for spec in agents for competitor in _load_competitors(spec, ranked_games)]

    tournaments = []
    commands = []
    for suite, flags in zip(suites, suite_flags, strict=True):
        in_game = [(spec, competitor) for spec, competitor in entered if competitor.game is suite.game]
        tournaments.append(Tournament(suite, _entries(suite, [competitor for _, competitor in in_game])))
        commands.append(_command(flags, [spec for spec, _ in in_game]))
    out.mkdir(parents=True, exist_ok=True)
    played, stored = play_tournaments(tournaments, store or out / "results", workers, ray)

    # A best response counts if it is saved beside a user's agent, or beside one of ours.
    folders = [Path(source).parent for source in sources if Path(source).is_dir()]
    folders += [folder for game in ranked_games for folder in shipped_folders(game)]
    exploits = find_exploits(folders)
    boards = [board_of(each, command, exploits) for each, command in zip(tournaments, commands, strict=True)]
    all_flags = [flag for flags in suite_flags for flag in flags] if games or suite_files else []
    results = {
        "format": RESULTS_FORMAT,
        "parlour": parlour_envs.__version__,
        "date": str(datetime.date.today()),
        "command": _command(all_flags, agents),
        "overall": _overall_if_complete(suites, boards),
        "games": boards,
    }
    write_site(results, out)
    return results, played, stored


def _command(flags: Flags, agents: Sequence[str]) -> str:
    """The command that the site shows, for a reader who wants to reproduce the results."""
    words = ["parlour", "leaderboard", "--out", "site"]
    for flag in flags:
        words += flag
    for spec in agents:
        words += ["--agent", spec]
    return command_line(words)


def _choose_suites(game_names: Sequence[str], suite_names: Sequence[Path]) -> list[tuple[Suite, Flags]]:
    """The suites to play, each with the flags that would choose that suite alone."""
    typed_names = {find_game(name): name for name in game_names}  # This registers games that a suite file may name.
    games = list(typed_names) or list(GAMES.values())

    def game_flag(game: Game) -> tuple[str, str]:
        typed = typed_names.get(game, "")
        return "--game", typed if names_code(typed) else game.short_id

    named = []
    for name in suite_names:
        for suite in named_suites(name, games):
            flags = [("--suite", suite.official_name or str(name))]
            if names_code(typed_names.get(suite.game)):
                flags.insert(0, game_flag(suite.game))
            named.append((suite, flags))
    if named and not typed_names:
        return named
    covered = [suite.game for suite, _ in named]
    return [(official_suite(game), [game_flag(game)]) for game in games if game not in covered] + named


def _load_competitors(spec: str, games: list[Game]) -> list[_Competitor]:
    """Load `[NAME=]AGENT` for each of these games that it can play."""
    label, source = split_label(spec)
    runs = runs_of(source)
    if runs == [source]:
        return [_Competitor(agent.name, [agent]) for agent in load_for_games(spec, games)]
    loaded = [load(run) for run in runs]
    runs_by_game = [[run for run in loaded if run.game is game] for game in games]
    if not any(runs_by_game):
        raise InputError(f"The runs in {source} play {loaded[0].game.title}, which is not on this leaderboard.")
    return [_Competitor(label or source, runs) for runs in runs_by_game if runs]


def _entries(suite: Suite, entered: list[_Competitor]) -> list[Entry]:
    """Our own agents and then the user's, all with distinct names."""
    our_names = [name for name in built_in_names(suite.game) if name != "search" or suite.search]
    our_names += [f"ppo-v{version}" for version in range(len(shipped_folders(suite.game)) - 1)]
    competitors = [_Competitor(name, [load(name, suite.game)]) for name in our_names] + entered

    # The name of a panel member is reserved, unless the competitor with that name is that very agent.
    identities = [(each.name, each.runs[0].version) for each in competitors]
    reserved = [member.name for member in suite.panel if (member.name, member.version) not in identities]
    names = distinct_names(reserved + [each.name for each in competitors])[len(reserved) :]

    entries = []
    for name, (_, runs) in zip(names, competitors, strict=True):
        entrants = [Entrant.of(run, f"{name} ({run.name})" if len(runs) > 1 else name) for run in runs]
        entries.append(Entry(name, entrants))
    return entries


def _overall_if_complete(suites: Sequence[Suite], boards: Sequence[Json]) -> list[Json]:
    """The overall scores, if the newest official suite of each of our games of skill was played.

    A mean over any other set of suites could not be compared with anyone else's, so it is not given.
    """
    if len(suites) < 2:
        return []
    wanted = {suite.official_name for suite in map(official_suite, OURS) if suite.skill}
    by_name = {suite.official_name: board for suite, board in zip(suites, boards, strict=True)}
    counted = [board for name, board in by_name.items() if name in wanted]
    return overall(counted) if len(counted) == len(wanted) else []
