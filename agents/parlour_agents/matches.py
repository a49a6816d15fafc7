"""Which of some agents, or of some methods with several runs each, is better."""

import glob
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parlour_agents import statistics
from parlour_agents.arena import Scores, deal_seeds, play_duplicate
from parlour_agents.jobs import run_jobs
from parlour_agents.loading import load, split_label
from parlour_agents.neural import CARD
from parlour_agents.pairings import Entrant, Fault, distinct_names, play_pairing, seed_blocks
from parlour_agents.statistics import Estimate
from parlour_agents.tables import as_csv, as_latex, as_markdown, as_plain
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.inputs import as_seed
from parlour_envs.registry import find_game

MOST_DEALS = 10_000_000
SEARCH_DEALS = 100
_DECISIONS = 300_000  # for each pairing in a match of the default length


class Comparison(NamedTuple):
    ahead: str
    behind: str
    difference: Estimate
    p_value: float
    significant: bool
    deals_needed: int | None  # if it is not significant: about how many deals would settle it
    over_runs: bool

    def __str__(self) -> str:
        if self.significant:
            return f"{self.ahead} is better than {self.behind}, by {self.difference} a game."
        unsure = f"Cannot yet tell {self.ahead} and {self.behind} apart: the difference is {self.difference}."
        if self.deals_needed is None:
            return f"{unsure} They scored exactly the same, so more deals may not help."
        return (
            f"{unsure} About {self.deals_needed:,} deals would settle it"
            + ", with more runs too" * self.over_runs
            + "."
        )


@dataclass(frozen=True)
class Match:
    """`payoffs` holds each agent's mean payoff alone against a table of another, with its 95% interval."""

    game: Game
    options: BaseOptions
    seeds: Ints
    payoffs: dict[str, Estimate]
    win_rates: dict[str, float]
    runs: dict[str, list[str]]
    comparisons: list[Comparison]
    faults: list[Fault]
    scores: dict[tuple[str, str], Doubles]  # for an agent and a table: [its runs, their runs, deals]

    def rows(self) -> list[list[Any]]:
        rows: list[list[Any]] = [["agent", "runs", "mean payoff", "95% interval", "win rate"]]
        for name, (mean, low, high) in self.payoffs.items():
            rows.append(
                [
                    name,
                    len(self.runs[name]),
                    f"{mean:+.3f}",
                    f"{low:+.3f} to {high:+.3f}",
                    f"{self.win_rates[name]:.1%}",
                ]
            )
        return rows

    def __str__(self) -> str:
        heading = (
            f"{self.game.title}: {len(self.seeds):,} deals, each played from all {self.options.num_players} seats."
        )
        return "\n".join([heading, as_plain(self.rows()), *map(str, self.comparisons)])

    def as_json(self) -> dict[str, Any]:
        agents = [
            {"name": name, **payoff._asdict(), "win_rate": self.win_rates[name], "runs": self.runs[name]}
            for name, payoff in self.payoffs.items()
        ]
        comparisons = [each._asdict() | {"difference": each.difference._asdict()} for each in self.comparisons]
        about = {"format": 1, "game": self.game.id, "options": self.options.as_json(), "deals": len(self.seeds)}
        return {"agents": agents, "comparisons": comparisons, "faults": list(map(vars, self.faults)), **about}

    def as_markdown(self) -> str:
        return as_markdown(self.rows())

    def as_latex(self) -> str:
        return as_latex(self.rows())

    def as_csv(self) -> str:
        """The score on every deal."""

        def rows() -> Iterator[Sequence[Any]]:
            yield "agent", "run", "against", "against_run", "deal", "seed", "payoff"
            for (name, field), scores in self.scores.items():
                for (run, other, deal), payoff in np.ndenumerate(scores):
                    yield name, self.runs[name][run], field, self.runs[field][other], deal, self.seeds[deal], payoff

        return as_csv(rows())


def _runs_of(spec: Any) -> list[Any]:
    """A list, or a pattern such as `runs/a/*`, is one method with several runs."""
    if isinstance(spec, str) and glob.escape(spec) != spec and not Path(spec).exists():
        found = sorted(path for path in glob.glob(os.path.expanduser(spec)) if Path(path, CARD).is_file())  # noqa: PTH111, PTH207
        if not found:
            raise ValueError(f"No saved agent matches {spec!r}.")
        return found
    return list(spec) if isinstance(spec, list | tuple) else [spec]


def _sides(game: Game, agents: Sequence[Any] | Mapping[str, Any]) -> dict[str, list[Entrant]]:
    if isinstance(agents, str) or len(agents) < 2:
        raise ValueError("A match needs at least two agents.")
    labelled = (
        agents.items()
        if isinstance(agents, Mapping)
        else [split_label(a) if isinstance(a, str) else (None, a) for a in agents]
    )
    names, sides = [], []
    for label, spec in labelled:
        sides.append([Entrant.of(agent, agent.name) for agent in (load(run, game) for run in _runs_of(spec))])
        if not sides[-1]:
            raise ValueError("A method needs at least one run.")
        names.append(label or (spec if isinstance(spec, str) else sides[-1][0].name))
    return dict(zip(distinct_names(names), sides, strict=True))


def default_deals(game: Game, options: BaseOptions) -> int:
    """As many as take a few seconds, judged by how long the heuristic's games are."""
    heuristic = load("heuristic", game)
    pilot = play_duplicate(heuristic, heuristic, options, deal_seeds(8, "pilot"))
    decisions = max(1, pilot.decisions) * options.num_players / 8
    return int(np.clip(round(_DECISIONS / decisions, -1), 60, 2000))


def match(
    game: str | Game,
    agents: Sequence[Any] | Mapping[str, Any],
    deals: int | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> Match:
    """Play duplicate deals, with each agent alone against a table of each other.

    An agent is anything that `load` takes. A list of them, or a pattern such as `"runs/a/*"`, is one method,
    and intervals then allow for its runs as well as the deals. An agent that fails is left out, in `faults`.
    """
    found = find_game(game)
    rules, sides = found.configure({**(options or {}), "on_illegal": "raise"}), _sides(found, agents)
    if deals is None:
        searching = any(run.searches for runs in sides.values() for run in runs)
        deals = SEARCH_DEALS if searching else default_deals(found, rules)
    seeds = deal_seeds(Allowed("", int, 2, MOST_DEALS).check("deals", deals), "match", as_seed(seed))
    numbers = {name: number for number, name in enumerate(sides)}
    pairs = list((itertools.combinations if rules.num_players == 2 else itertools.permutations)(sides, 2))
    places, jobs = [], []
    for name, field in pairs:
        for (run, one), (other, two) in itertools.product(enumerate(sides[name]), enumerate(sides[field])):
            first = 0
            for block in seed_blocks(seeds, one, two):
                places.append(((name, field), (run, other, slice(first, first := first + len(block)))))
                stream = (numbers[name], run, numbers[field], other)
                jobs.append((replace(one, name=name), replace(two, name=field), rules, block, stream))
    scores, wins = ({(a, b): np.zeros((len(sides[a]), len(sides[b]), deals)) for a, b in pairs} for _ in range(2))
    faults: dict[int, Fault] = {}
    for index, outcome in run_jobs(play_pairing, jobs, workers, ray, "blocks" if progress else None):
        pair, place = places[index]
        if isinstance(outcome, Scores):
            scores[pair][place], wins[pair][place] = outcome.payoffs.mean(axis=1), outcome.wins.mean(axis=1)
        else:
            faults[index] = outcome
    if rules.num_players == 2:  # the same games, from the other side
        scores |= {(b, a): 0.0 - each.swapaxes(0, 1) for (a, b), each in scores.items()}
        wins |= {(b, a): 1 - each.swapaxes(0, 1) for (a, b), each in wins.items()}
    failed = {faults[index].name: faults[index] for index in sorted(faults, reverse=True)}
    if len(sides) - len(failed) < 2:
        raise ValueError(" ".join(map(str, failed.values())))
    runs = {name: [run.name for run in side] for name, side in sides.items() if name not in failed}
    scores = {pair: each for pair, each in scores.items() if set(pair) <= set(runs)}
    payoffs, comparisons = judge(scores, {name: len(each) for name, each in runs.items()})
    win_rates = {a: float(np.mean([wins[a, b].mean() for b in runs if b != a])) for a in runs}
    return Match(found, rules, seeds, payoffs, win_rates, runs, comparisons, list(failed.values()), scores)


def judge(
    scores: Mapping[tuple[str, str], Doubles], runs: Mapping[str, int]
) -> tuple[dict[str, Estimate], list[Comparison]]:
    """Each agent's mean, and each pair's difference, from one bootstrap over deals and runs."""
    rng, deals = np.random.default_rng(1), next(iter(scores.values())).shape[-1]
    weights = {name: statistics.run_weights(count, rng) for name, count in runs.items()}
    means, resampled = dict.fromkeys(runs, 0.0), {name: np.zeros(statistics.RESAMPLES) for name in runs}
    for (name, field), each in scores.items():
        by_runs = statistics.resampled_means(each.reshape(-1, deals)).reshape(*each.shape[:2], -1)
        means[name] += float(each.mean()) / (len(runs) - 1)
        resampled[name] += np.einsum("ar,br,abr->r", weights[name], weights[field], by_runs) / (len(runs) - 1)
    ordered = itertools.combinations(sorted(runs, key=lambda name: -means[name]), 2)
    gaps = {(a, b): (means[a] - means[b], resampled[a] - resampled[b]) for a, b in ordered}
    p_values = {pair: statistics.p_value(*gap, deals) for pair, gap in gaps.items()}
    apart, comparisons = statistics.significant(p_values), []
    for (a, b), gap in gaps.items():
        needed = None if (a, b) in apart else statistics.deals_to_settle(*gap, deals)
        several = runs[a] > 1 or runs[b] > 1
        comparisons.append(
            Comparison(a, b, statistics.interval(*gap), p_values[a, b], (a, b) in apart, needed, several)
        )
    return {name: statistics.interval(means[name], resampled[name]) for name in runs}, comparisons
