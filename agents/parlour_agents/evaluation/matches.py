"""Which of some agents, or of some methods with several runs each, is better."""

import dataclasses
import glob
import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.evaluation.comparisons import Comparison, judge, payoff_range
from parlour_agents.evaluation.duplicate import arena_options, deal_seeds, play_duplicate
from parlour_agents.evaluation.schedule import MOST_DEALS, Entrant, Fault, Pairing, Schedule, distinct_names
from parlour_agents.evaluation.statistics import Estimate, Term, measure
from parlour_agents.formats.tables import as_csv, as_latex, as_markdown, as_plain
from parlour_agents.llm.costs import RequestCosts
from parlour_agents.llm.language_agent import Usage
from parlour_agents.loading import baseline_name, load, names_model, split_label
from parlour_agents.policies.trained_agent import AGENT_FILE
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.errors import InputError
from parlour_envs.registry import find_game
from parlour_envs.utils.checks import as_list, as_seed

SEARCH_DEALS = 100
_DECISIONS = 300_000  # for each pairing in a match of the default length


class Offences(NamedTuple):
    illegal: int
    decisions: int

    def __str__(self) -> str:
        return f"{self.illegal:,} of {self.decisions:,} decisions ({self.illegal / max(1, self.decisions):.1%})"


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
    offences: dict[str, Offences] = dataclasses.field(default_factory=dict)  # each agent's illegal moves
    usage: dict[str, Usage] = dataclasses.field(default_factory=dict)  # each language model's replies and tokens
    transcript: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)  # an item for each reply

    @property
    def cross(self) -> dict[str, dict[str, Estimate]]:
        """Each agent's payoff, alone against a table of each other."""
        found, bounds = {name: dict[str, Estimate]() for name in self.payoffs}, payoff_range(self.options, self.scores)
        for pair, scores in self.scores.items():
            found[pair[0]][pair[1]] = measure([Term(1, scores, pair)]).interval().within(*bounds)
        return found

    def rows(self) -> list[list[Any]]:
        rows: list[list[Any]] = [["agent", "runs", "mean payoff", "95% interval", "win rate"]]
        for name, payoff in self.payoffs.items():
            rows.append(
                [name, len(self.runs[name]), f"{payoff.mean:+.3f}", payoff.span(), f"{self.win_rates[name]:.1%}"]
            )
        if self.usage:
            rows[0] += ["bad replies", "tokens"]
            for row in rows[1:]:
                used = self.usage.get(row[0])
                row += (
                    [f"{used.bad_share:.1%}", f"{used.prompt_tokens + used.completion_tokens:,}"] if used else ["", ""]
                )
        return rows

    def __str__(self) -> str:
        heading = (
            f"{self.game.title}: {len(self.seeds):,} deals, each played from all {self.options.num_players} seats."
        )
        offences = [f"{name} moved illegally in {each}." for name, each in self.offences.items() if each.illegal]
        usage = [f"{name} gave {each}." for name, each in self.usage.items()]
        return "\n".join([heading, as_plain(self.rows()), *map(str, self.comparisons), *offences, *usage])

    def as_json(self) -> dict[str, Any]:
        agents = [
            {"name": name, **payoff._asdict(), "win_rate": self.win_rates[name], "runs": self.runs[name]}
            | self.offences.get(name, Offences(0, 0))._asdict()
            | ({"usage": vars(used) | {"bad_share": used.bad_share}} if (used := self.usage.get(name)) else {})
            for name, payoff in self.payoffs.items()
        ]
        comparisons = [each._asdict() | {"difference": each.difference._asdict()} for each in self.comparisons]
        about = {"format": 1, "game": self.game.id, "options": self.options.as_json(), "deals": len(self.seeds)}
        about["cross"] = {name: {b: each._asdict() for b, each in row.items()} for name, row in self.cross.items()}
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

    def as_jsonl(self) -> str:
        """The transcript of the language models' prompts and replies, as JSON Lines."""
        return "".join(json.dumps(each) + "\n" for each in self.transcript)


def _as_pattern(spec: str) -> str:
    """Folders that exist under their very names, such as `runs [v2]`, are not patterns."""
    path = Path(spec).expanduser()
    folder = next((parent for parent in path.parents if os.path.isdir(parent)), Path())  # noqa: PTH112
    return str(Path(glob.escape(str(folder)), path.relative_to(folder)))


def runs_of(spec: Any) -> list[Any]:
    """A list, or a pattern such as `runs/a/*`, is one method with several runs."""
    if (
        isinstance(spec, str)
        and glob.escape(spec) != spec
        and not names_model(spec)
        and not Path(spec).expanduser().exists()
    ):
        found = sorted(path for path in glob.glob(_as_pattern(spec)) if Path(path, AGENT_FILE).is_file())  # noqa: PTH207
        if not found:
            raise InputError(f"No saved agent matches {spec!r}.")
        return found
    return as_list(spec)


def _sides(
    game: Game, agents: Sequence[Any] | Mapping[str, Any], llm: Mapping[str, Any] | None
) -> dict[str, list[Entrant]]:
    if isinstance(agents, str) or len(agents) < 2:
        raise InputError("A match needs at least two agents.")
    labelled = (
        agents.items()
        if isinstance(agents, Mapping)
        else [split_label(a) if isinstance(a, str) else (None, a) for a in agents]
    )
    names, sides, has_model = [], [], False
    for label, spec in labelled:
        runs = runs_of(spec)
        loaded, has_model = (
            [load(run, game, llm=llm if names_model(run) else None) for run in runs],
            has_model or any(map(names_model, runs)),
        )
        sides.append([Entrant.of(agent, agent.name) for agent in loaded])
        if not sides[-1]:
            raise InputError("A method needs at least one run.")
        names.append(label or (spec if isinstance(spec, str) else sides[-1][0].name))
    if llm and not has_model:
        raise InputError("There are settings for a language model, but no agent is named as llm:MODEL.")
    return dict(zip(distinct_names(names), sides, strict=True))


def default_deals(game: Game, options: BaseOptions) -> int:
    """As many as take a few seconds, judged by how long the baseline's games are."""
    baseline = load(baseline_name(game), game)
    pilot = play_duplicate(baseline, baseline, options, deal_seeds(8, "pilot"))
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
    llm: Mapping[str, Any] | None = None,
) -> Match:
    """Play duplicate deals, with each agent alone against a table of each other.

    An agent is anything that `load` takes. A list of them, or a pattern such as `"runs/a/*"`, is one method,
    and intervals then allow for its runs as well as the deals. An agent that fails is left out, in `faults`.
    So is one that moves illegally, unless `options` has another `on_illegal`: then that is counted in `offences`.
    `llm` holds the settings of each agent that is named as `llm:MODEL`.
    """
    found = find_game(game)
    rules, sides = arena_options(found, options or {}), _sides(found, agents, llm)
    if (bill := RequestCosts(found, rules, sides)) and (workers != 1 or ray is not None):
        raise InputError("A match with a language model takes no workers or Ray. Raise its concurrency instead.")
    if deals is None and bill:
        deals = bill.usual_deals()
    elif deals is None:
        searching = any(run.searches for runs in sides.values() for run in runs)
        deals = SEARCH_DEALS if searching else default_deals(found, rules)
    deals = Allowed("", int, 2, MOST_DEALS).check("deals", deals)
    seeds = deal_seeds(deals, "match", as_seed(seed))
    numbers = {name: number for number, name in enumerate(sides)}
    pairs = list((itertools.combinations if rules.num_players == 2 else itertools.permutations)(sides, 2))
    places, pairings = [], []
    for name, field in pairs:
        for (run, one), (other, two) in itertools.product(enumerate(sides[name]), enumerate(sides[field])):
            places.append((name, field, run, other))
            stream = (numbers[name], run, numbers[field], other)
            pairings.append(Pairing(found, rules, replace(one, name=name), replace(two, name=field), seeds, stream))
    scores, wins = ({(a, b): np.zeros((len(sides[a]), len(sides[b]), deals)) for a, b in pairs} for _ in range(2))
    schedule, counts = Schedule(pairings), {name: np.zeros(2, np.int64) for name in sides}
    if bill:
        bill.open(deals)
    for (number, first), block in schedule.scores(workers, ray, progress):
        name, field, run, other = places[number]
        place = (run, other, slice(first, first + len(block.payoffs)))
        scores[name, field][place], wins[name, field][place] = block.payoffs.mean(axis=1), block.wins.mean(axis=1)
        counts[name] += (block.illegal, block.decisions)
        counts[field] += (block.field_illegal, block.field_decisions)
    billed = bill.close()
    if rules.num_players == 2:  # the same games, from the other side
        scores |= {(b, a): 0.0 - each.swapaxes(0, 1) for (a, b), each in scores.items()}
        wins |= {(b, a): 1 - each.swapaxes(0, 1) for (a, b), each in wins.items()}
    failed = {fault.name: fault for _, fault in reversed(schedule.faults)}
    if len(sides) - len(failed) < 2:
        raise InputError(" ".join(map(str, failed.values())))
    runs = {name: [run.name for run in side] for name, side in sides.items() if name not in failed}
    scores = {pair: each for pair, each in scores.items() if set(pair) <= set(runs)}
    estimates, comparisons = judge(scores, payoff_range(rules, scores))
    payoffs = {name: estimates[name] for name in runs}
    win_rates = {a: float(np.mean([wins[a, b].mean() for b in runs if b != a])) for a in runs}
    offences = {name: Offences(*counts[name].tolist()) for name in runs}
    return Match(
        found, rules, seeds, payoffs, win_rates, runs, comparisons, list(failed.values()), scores, offences, *billed
    )
