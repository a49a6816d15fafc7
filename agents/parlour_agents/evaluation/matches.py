"""`match`: find out which of some agents is better, or which of some methods with several runs each."""

import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.evaluation.comparisons import Comparison, Tables, compare_agents, payoff_range, stretched
from parlour_agents.evaluation.duplicate import (
    Scores,
    deal_seeds,
    lineup_shifts,
    match_options,
    pilot_seeds,
    play_duplicate,
)
from parlour_agents.evaluation.judged_scores import FEWEST_JUDGED_DEALS, Judging
from parlour_agents.evaluation.match_replays import prepare_folder, write_replays
from parlour_agents.evaluation.match_result import REST_OF_LINEUP, REST_OF_TABLE, Match, Offences, explain_payoffs
from parlour_agents.evaluation.run_folders import Unfinished, runs_of, warn_of_unfinished
from parlour_agents.evaluation.schedule import MOST_DEALS, Entrant, Pairing, Schedule, distinct_names
from parlour_agents.judging.advantages import DEFAULT_MILLISECONDS
from parlour_agents.judging.rollouts import can_be_reference, check_reference
from parlour_agents.llm.costs import RequestCosts
from parlour_agents.llm.language_agent import LanguageAgent
from parlour_agents.loading import baseline_name, load, names_language_model, split_label
from parlour_agents.policies.mixture_agent import as_mixture
from parlour_agents.solving.solvers import BEST_PREFIX
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.core.teams import Teams
from parlour_envs.errors import InputError
from parlour_envs.registry import find_game
from parlour_envs.seating.lineup import Lineup, with_num_players
from parlour_envs.utils.checks import as_seed
from parlour_envs.utils.files import expand_home

SEARCH_DEALS = 100
_DECISIONS = 300_000  # for each pairing, in a match of the default length

Sides = dict[str, list[Entrant]]  # each agent or method by its name, with its runs


class _Cell(NamedTuple):
    """Where one entrant's scores belong: its side and run, and the side and run that it played against."""

    name: str
    field: str
    run: int
    field_run: int


def match(
    game: str | Game,
    agents: Sequence[Any] | Mapping[str, Any] | Lineup,
    deals: int | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
    llm: Mapping[str, Any] | None = None,
    include_unfinished: bool = False,
    judged: bool = False,
    judging_time: float | None = None,
    replays: str | Path | None = None,
) -> Match:
    """Play some agents against each other, and say which is better and by how much.

    Every deal is played once from each seat, so that part of the luck cancels. Given a list or a dict, each agent
    plays alone, with copies of another agent in the other seats. Given a `Lineup`, the agents all sit at one table.

    In a game with teams, an agent in a list or a dict takes all the seats of one team. A `Lineup` can give an agent
    another agent as its partner, and the verdict is then on the teams. A game that is not zero-sum takes only a
    `Lineup`, and its result has mean payoffs, but no win rates or verdicts.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        agents: A list of two or more agents, a dict from names to agents, or a `Lineup`. An agent is anything that
            `load` takes. In a list or a dict, an entry may also be a method with several runs: a list of agents, or a
            pattern such as `"runs/a/*"`. Its interval then allows for the spread between the runs.
        deals: The number of deals. The default takes a few seconds, or is 100 if an agent searches or is judged.
        seed: Chooses the deals. The same seed gives the same result.
        options: The game's options. By default an illegal move is a fault. With `on_illegal="forfeit"` or
            `"substitute"`, the game goes on under that rule, and the result counts the move in `offences`.
        workers: The number of processes. The result does not depend on it.
        ray: The address of a Ray cluster to play on, or `""` to start one on this machine.
        progress: Whether to show a progress bar.
        llm: The settings of each agent that is named as `llm:MODEL`.
        include_unfinished: Whether a method includes its unfinished runs. By default they are left out, though a run
            that is named on its own always plays. A warning names each unfinished run, and so does `unfinished`.
        judged: Whether to measure the first of two agents by judging each of its moves, which needs fewer deals. The
            second agent plays the other seats and does the judging, so it must be fast, and not remember or search.
        judging_time: About how many milliseconds to spend on judging each move. The default is 25.
        replays: A folder in which to write every game that was scored, as a `.json` replay.

    Returns:
        The result. An agent that raised an exception or moved illegally is left out, and is named in `faults`.

    Raises:
        InputError: If an argument is not valid, if a method has no finished run, if fewer than two agents finish, or
            if an agent in a `Lineup` fails.
    """
    found = find_game(game)
    is_lineup = isinstance(agents, Lineup)
    if not is_lineup:
        found.require_zero_sum("A match that asks which agent is better")
    include_unfinished = Allowed("", bool).check("include_unfinished", include_unfinished)
    if not isinstance(replays, str | os.PathLike | None):
        raise InputError(f"replays must be the path of a folder, not {brief(replays)}.")
    sides, unfinished = _load_sides(found, agents, llm, include_unfinished)
    if found.teams is not None and not is_lineup:
        _refuse_best_responses(sides)
    warn_of_unfinished(itertools.chain.from_iterable(unfinished.values()))
    rules = match_options(found, with_num_players(options or {}, len(agents) if is_lineup else None))
    teams = found.teams_for(rules)
    judging_time = _judging_time(found, sides, is_lineup, judged, judging_time)
    costs = RequestCosts(found, rules, sides, is_lineup, judged)
    if costs.models and (workers != 1 or ray is not None):
        raise InputError("A match with a language model takes no workers or Ray. Raise its concurrency instead.")
    if deals is None:
        deals = costs.default_deals() if costs.models else _default_deals(found, rules, sides, judged)
        deals = max(deals, FEWEST_JUDGED_DEALS) if judged else deals
    deals = Allowed("", int, 2, MOST_DEALS).check("deals", deals)
    seeds = deal_seeds(deals, "match", as_seed(seed))

    plan = _plan_lineup if is_lineup else _plan_pairs
    pairings, cells = plan(found, rules, sides, seeds)
    if judged:  # The slow agent is spared the games in which it would fill the other seats.
        pairings, cells = pairings[:1], cells[:1]
    pairings = [replace(each, keeps_games=replays is not None, judging_time=judging_time) for each in pairings]
    if replays is not None:
        prepare_folder(expand_home(replays))
    schedule = Schedule(pairings, most_failures=0 if is_lineup else len(sides) - 2)
    totals = _Totals(sides, cells, deals, None if is_lineup else teams)
    if costs.models:
        costs.start(deals)
    for place, scores in schedule.scores(workers, ray, progress):
        for cell, own in zip(cells[place.pairing], scores, strict=True):
            totals.add(cell, place.first, own)
    usage, transcript = costs.finish()

    faults = {fault.name: fault for _, fault in reversed(schedule.faults)}
    if len(faults) > schedule.most_failures:
        raise InputError(" ".join(map(str, faults.values())))
    names = [name for name in sides if name not in faults]
    payoffs = {pair: each for pair, each in totals.payoffs.items() if faults.keys().isdisjoint(pair)}
    if replays is not None:
        write_replays(expand_home(replays), pairings, schedule.kept, left_out=faults)
    bounds = payoff_range(rules, payoffs, found)
    judging = _judge(names, teams, totals, schedule, bounds) if judged else None
    if judging:
        payoffs = totals.payoffs
        bounds = stretched(bounds, [float(each.mean()) for each in payoffs.values()])
    estimates, comparisons = compare_agents(payoffs, bounds)
    win_rates = {name: _mean_over_fields(totals.wins, name, payoffs) for name in names}
    seated_teams = _seated_teams(names, teams) if is_lineup else []
    if not found.zero_sum:  # Both can gain or lose together, so the agent with more has not beaten the other.
        comparisons = []
        win_rates = {}
    elif seated_teams:
        comparisons = _compare_teams(seated_teams, payoffs, bounds)
    return Match(
        game=found,
        options=rules,
        seeds=seeds,
        payoffs={name: estimates[name] for name in names},
        win_rates=win_rates,
        runs={name: [run.name for run in sides[name]] for name in names},
        comparisons=comparisons,
        faults=list(faults.values()),
        scores=payoffs,
        offences={name: Offences(*totals.offences[name].tolist()) for name in names},
        usage=usage,
        transcript=transcript,
        is_lineup=is_lineup,
        payoff_scale=explain_payoffs(totals.distinct_payoffs, found, rules),
        teams=seated_teams,
        unfinished={name: unfinished[name] for name in names if unfinished[name]},
        judged=judging,
        could_judge=None if judged or is_lineup else _pair_to_judge(found, sides, comparisons),
    )


def _judging_time(game: Game, sides: Sides, is_lineup: bool, judged: Any, milliseconds: Any) -> float | None:
    """Check that a judged match would be unbiased, and return its time for each move. It is None for a plain match."""
    if not Allowed("", bool).check("judged", judged):
        if milliseconds is not None:
            raise InputError("A time for judging is only for a judged match. Add --judged, or judged=True.")
        return None
    if is_lineup or [len(runs) for runs in sides.values()] != [1, 1]:
        raise InputError(
            "A judged match takes a list of just two agents, each with one run: first the agent to measure, and then "
            "a fast agent, such as ppo, for the other seats."
        )
    _, (reference,) = sides.values()
    check_reference(load(reference.source, game), "the second agent of a judged match")
    given = DEFAULT_MILLISECONDS if milliseconds is None else milliseconds
    return float(Allowed("", float, 0.001, 100_000).check("judging_time", given))


def _judge(
    names: Sequence[str], teams: Teams, totals: "_Totals", schedule: Schedule, bounds: tuple[float, float]
) -> Judging:
    """Replace the plain payoffs in `totals` with the judged ones. `bounds` holds the range of a real payoff."""
    agent, reference = names
    payoffs = np.concatenate([schedule.kept[place].payoffs for place in sorted(schedule.kept)])
    scores = schedule.judged_scores(0)
    # The other teams share what the agent loses, and the wins that it does not take.
    others = len(teams) - 1
    field = (reference, agent if others == 1 else REST_OF_TABLE)
    totals.payoffs = {(agent, reference): scores[None, None], field: -scores[None, None] / others}
    totals.wins[field] = (1 - totals.wins[agent, reference]) / others
    return Judging(agent, reference, len(scores) * len(teams), payoffs, scores, bounds)


def _pair_to_judge(game: Game, sides: Sides, comparisons: Sequence[Comparison]) -> tuple[str, str] | None:
    """Find a slow agent that could not be told apart from an agent that is able to judge it."""
    for comparison in comparisons:
        if comparison.significant or comparison.over_runs:
            continue
        for slow, fast in itertools.permutations([comparison.ahead, comparison.behind]):
            is_slow = sides[slow][0].is_slow or isinstance(sides[slow][0].source, LanguageAgent)
            if is_slow and can_be_reference(load(sides[fast][0].source, game)):
                return slow, fast
    return None


def _seated_teams(names: Sequence[str], teams: Teams) -> list[tuple[str, ...]]:
    """The names in each team of a lineup. The list is empty unless each agent has the same partners in every game."""
    players = len(names)
    partnerships = set()
    for shift, team in itertools.product(lineup_shifts(teams), teams):
        partnerships.add(frozenset((seat - shift) % players for seat in team))
    if len(teams) == players or len(partnerships) > len(teams):
        return []
    return [tuple(names[seat] for seat in team) for team in teams]


def _compare_teams(teams: Sequence[Sequence[str]], payoffs: Tables, bounds: tuple[float, float]) -> list[Comparison]:
    """Partners are paid alike, so there is no gap between them, and any one of them stands for the team."""
    team_names = distinct_names([" + ".join(team) for team in teams])
    by_team = {}
    for name, team in zip(team_names, teams, strict=True):
        by_team[name, REST_OF_LINEUP] = payoffs[team[0], REST_OF_LINEUP]
    return compare_agents(by_team, bounds)[1]


class _Totals:
    """Gathers blocks of scores, which come in any order. Each array is [a side's runs, its field's runs, deals].

    `teams` holds the seats that a side takes in each game of a deal. It is None for a lineup.
    """

    def __init__(self, sides: Sides, cells: Sequence[Sequence[_Cell]], deals: int, teams: Teams | None) -> None:
        # A win counts once, however many seats the team has.
        self._seat_of_each_game = slice(None) if teams is None else [team[0] for team in teams]
        self._field_has_no_scores = teams is not None and len(teams) > 2
        self.payoffs: dict[tuple[str, str], Doubles] = {}
        self.wins: dict[tuple[str, str], Doubles] = {}
        # The first side of every pairing comes before any second side. That is the order of the rows in the CSV.
        for name, field, _, _ in itertools.chain.from_iterable(zip(*cells, strict=True)):
            shape = (len(sides[name]), len(sides.get(field, [field])), deals)
            self.payoffs[name, field] = np.zeros(shape)
            self.wins[name, field] = np.zeros(shape)
        self.offences = {name: np.zeros(2, np.int64) for name in sides}
        self.distinct_payoffs: set[float] = set()

    def add(self, cell: _Cell, first_deal: int, scores: Scores) -> None:
        place = (cell.run, cell.field_run, slice(first_deal, first_deal + len(scores.payoffs)))
        self.payoffs[cell.name, cell.field][place] = scores.payoffs.mean(axis=1)
        self.wins[cell.name, cell.field][place] = scores.wins[:, self._seat_of_each_game].mean(axis=1)
        self.distinct_payoffs.update(np.unique(scores.payoffs).tolist())
        self.offences[cell.name] += (scores.illegal, scores.decisions)
        if self._field_has_no_scores:
            self.offences[cell.field] += (scores.field_illegal, scores.field_decisions)


def _mean_over_fields(wins: Mapping[tuple[str, str], Doubles], name: str, pairs: Mapping[Any, Any]) -> float:
    return float(np.mean([wins[pair].mean() for pair in pairs if pair[0] == name]))


def _plan_lineup(game: Game, rules: BaseOptions, sides: Sides, seeds: Ints) -> tuple[list[Pairing], list[list[_Cell]]]:
    entrants = tuple(replace(runs[0], name=name) for name, runs in sides.items())
    cells = [_Cell(name, REST_OF_LINEUP, 0, 0) for name in sides]
    return [Pairing(game, rules, entrants, seeds, "lineup")], [cells]


def _plan_pairs(game: Game, rules: BaseOptions, sides: Sides, seeds: Ints) -> tuple[list[Pairing], list[list[_Cell]]]:
    """Each run of each side meets each run of every other. With two players or teams, one pairing scores both."""
    numbers = {name: number for number, name in enumerate(sides)}
    two_sided = len(game.teams_for(rules)) == 2
    pairs = itertools.combinations(sides, 2) if two_sided else itertools.permutations(sides, 2)
    pairings = []
    cells = []
    for name, field in pairs:
        for run, field_run in itertools.product(range(len(sides[name])), range(len(sides[field]))):
            entrants = (replace(sides[name][run], name=name), replace(sides[field][field_run], name=field))
            label = (numbers[name], run, numbers[field], field_run)
            pairings.append(Pairing(game, rules, entrants, seeds, label))
            cells.append([_Cell(name, field, run, field_run)])
            if two_sided:
                cells[-1].append(_Cell(field, name, field_run, run))
    return pairings, cells


def _load_sides(
    game: Game, agents: Any, llm: Mapping[str, Any] | None, include_unfinished: bool
) -> tuple[Sides, dict[str, list[Unfinished]]]:
    """Load each side's runs, and find which of its runs are unfinished."""
    if not isinstance(agents, Collection | Lineup) or isinstance(agents, str) or len(agents) < 2:
        raise InputError("A match needs at least two agents, as a list, a dict or a Lineup.")
    if isinstance(agents, Mapping):
        labelled = list(agents.items())
    else:
        labelled = [split_label(spec) if isinstance(spec, str) else (None, spec) for spec in agents]
    names = []
    sides = []
    unfinished = []
    has_model = False
    for label, spec in labelled:
        runs = runs_of(spec, include_unfinished)
        unfinished.append(runs.unfinished)
        if isinstance(agents, Lineup) and len(runs) > 1:
            raise InputError(f"Each seat of a Lineup takes one agent, but {spec!r} matches {len(runs)} runs.")
        has_model |= any(map(names_language_model, runs))
        loaded = [load(run, game, llm=llm if names_language_model(run) else None) for run in runs]
        sides.append([Entrant.of(agent, agent.name) for agent in loaded])
        names.append(label or (spec if isinstance(spec, str) else loaded[0].name))
    if llm and not has_model:
        raise InputError("There are settings for a language model, but no agent is named as llm:MODEL.")
    names = distinct_names(names)
    return dict(zip(names, sides, strict=True)), dict(zip(names, unfinished, strict=True))


def _refuse_best_responses(sides: Sides) -> None:
    """Two best responses that each expect their target as a partner are not the best team, and may be a poor one."""
    for entrant in itertools.chain.from_iterable(sides.values()):
        mixture = as_mixture(entrant.source)
        members = mixture.members if mixture else ()
        for name in [entrant.name, *(member.name for member in members)]:
            if name.startswith(BEST_PREFIX):
                raise InputError(
                    f"{name} is the best response for one seat, but this match would give it a whole team. "
                    "Use a Lineup that has its target in the other seats."
                )


def _default_deals(game: Game, options: BaseOptions, sides: Sides, judged: bool) -> int:
    """As many deals as take a few seconds, judged from a few games of the baseline agent."""
    if judged or any(run.is_slow for runs in sides.values() for run in runs):
        return SEARCH_DEALS
    baseline = load(baseline_name(game), game)
    seeds = pilot_seeds()
    pilot = play_duplicate(baseline, baseline, options, seeds)
    decisions_in_a_deal = max(1, pilot.decisions) * len(game.teams_for(options)) / len(seeds)
    return int(np.clip(round(_DECISIONS / decisions_in_a_deal, -1), 60, 2000))
