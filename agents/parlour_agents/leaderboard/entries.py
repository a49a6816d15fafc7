"""Decide who is on a leaderboard, and under which names."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from parlour_agents.base import Agent
from parlour_agents.evaluation.run_folders import Runs
from parlour_agents.evaluation.schedule import Entrant, distinct_names
from parlour_agents.leaderboard.suites import Suite
from parlour_agents.llm.language_agent import LanguageAgent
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


class Entry(NamedTuple):
    """One row of a leaderboard: an agent, or a method with several runs."""

    name: str
    runs: list[Entrant]

    @property
    def is_model(self) -> bool:
        """Whether the entry is a language model."""
        return isinstance(self.runs[0].source, LanguageAgent)


class Competitor(NamedTuple):
    """An agent or a method that is loaded for one game. `spec` is the `[NAME=]AGENT` that the user wrote."""

    spec: str
    name: str
    runs: list[Agent]

    @property
    def game(self) -> Game:
        return self.runs[0].game

    @property
    def identity(self) -> frozenset[str]:
        """This is equal for two competitors that are the same agent, whatever they are called."""
        return frozenset(run.version or split_label(self.spec)[1].strip() for run in self.runs)


def load_competitors(spec: str, runs: Runs, games: list[Game], llm: Mapping[str, Any] | None) -> list[Competitor]:
    """Load `[NAME=]AGENT`, which has these runs, for each of these games that it can play.

    `llm` holds the settings of a language model.
    """
    label, source = split_label(spec)
    if names_language_model(source):
        models = [load(source, game, llm=llm) for game in games]
        return [Competitor(spec, label or model.name, [model]) for model in models]
    if runs == [source]:
        return [Competitor(spec, agent.name, [agent]) for agent in load_for_games(spec, games)]
    loaded = [load(run) for run in runs]
    runs_by_game = [[load(run, game) for run in loaded if run.game.shares_agents_with(game)] for game in games]
    if not any(runs_by_game):
        raise InputError(f"The runs in {source} play {loaded[0].game.title}, which is not on this leaderboard.")
    return [Competitor(spec, label or source, runs) for runs in runs_by_game if runs]


def choose_entries(suite: Suite, entered: Sequence[Competitor], only: bool) -> list[Entry]:
    """Our own agents and then the user's, or with `only` the user's alone.

    Each agent is entered once, because a copy would tie with the original and push every lower agent down a rank. If
    the user enters one of our agents, it takes the name that the user gave.
    """
    ours = {} if only else {each.identity: each for each in _our_competitors(suite)}
    competitors = list((ours | _without_copies(entered)).values())

    # The name of a panel member is reserved, unless the competitor with that name is that very agent.
    named = [(each.name, [run.version for run in each.runs]) for each in competitors]
    reserved = [member.name for member in suite.panel if (member.name, [member.version]) not in named]
    names = distinct_names(reserved + [each.name for each in competitors])[len(reserved) :]

    entries = []
    for name, competitor in zip(names, competitors, strict=True):
        runs = competitor.runs
        entrants = [Entrant.of(run, f"{name} ({run.name})" if len(runs) > 1 else name) for run in runs]
        entries.append(Entry(name, entrants))
    return entries


def _our_competitors(suite: Suite) -> list[Competitor]:
    names = [name for name in built_in_names(suite.game) if name != "search" or suite.search]
    names += [f"ppo-v{version}" for version in range(len(shipped_folders(suite.game)) - 1)]
    return [Competitor(name, name, [load(name, suite.game)]) for name in names]


def _without_copies(competitors: Sequence[Competitor]) -> dict[frozenset[str], Competitor]:
    distinct: dict[frozenset[str], Competitor] = {}
    for competitor in competitors:
        first = distinct.setdefault(competitor.identity, competitor)
        if first.name != competitor.name:
            message = f"{competitor.name} is the same agent as {first.name}, so it is entered only as {first.name}."
            warnings.warn(message, stacklevel=1)
    return distinct
