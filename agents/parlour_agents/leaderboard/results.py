"""Turn a tournament's scores into the JSON data from which the site and every download are made.

The keys are those of `results.json`, which users keep and read, so they must not change.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import choix
import numpy as np

from parlour_agents.evaluation.comparisons import Comparison, compare_agents, payoff_range, stretched
from parlour_agents.evaluation.curves import learning_curve
from parlour_agents.evaluation.statistics import Estimate, duplication_saving
from parlour_agents.leaderboard.entries import Entry
from parlour_agents.leaderboard.exploits import UNREADABLE, rules_key
from parlour_agents.leaderboard.ranks import Standing, conclusion, rank_agents
from parlour_agents.leaderboard.suites import Suite
from parlour_agents.leaderboard.tournament import ENOUGH_DEALS, FEWEST_DEALS, Tournament
from parlour_agents.loading import baseline_name, describe
from parlour_envs.core.records import Doubles

Json = dict[str, Any]
BOARD_FORMAT = 2  # the version of `results.json`
ELO_SCALE = 400 / math.log(10)
_PRIOR_WINS = 0.5  # Each agent starts with this many wins against each other, so that a perfect record is finite.
PANEL_POINTS = 100  # the overall score of an agent that is as strong as the panel
_RANDOM = "random-v0"

# What is known of the greatest gain against an agent. These texts are stored in `results.json`.
CONFIRMED = "confirmed"
NOT_CONFIRMED = "not confirmed"
NONE_FOUND = "none found"
NOT_MEASURED = "not measured"


def as_estimate(found: Mapping[str, Any]) -> Estimate:
    """Read an estimate back from any JSON object that has the keys `mean`, `low` and `high`."""
    return Estimate(found["mean"], found["low"], found["high"])


def migrated(results: Json) -> Json:
    """The data of a `results.json`, in the newest format. Format 1 had no language models."""
    if results["format"] != 1:
        return results
    boards = []
    for board in results["games"]:
        boards.append(board | {"agents": [agent | {"language_model": None} for agent in board["agents"]]})
    return results | {"format": BOARD_FORMAT, "games": boards}


def board_of(tournament: Tournament, command: str) -> Json:
    """One game's leaderboard. `command` is the command line that reproduces it."""
    suite = tournament.suite
    rated = tournament.valid_entries()
    models = tournament.valid_models()
    entries = {entry.name: entry for entry in rated + models}
    estimates, comparisons = _compare(tournament, rated + models)
    deals = {name: min(tournament.deals(entries[name], member) for member in tournament.panel) for name in entries}
    best_first = sorted(entries, key=lambda name: -estimates[name].mean)
    with_fewer_deals = {name for name in entries if deals[name] < len(suite.seeds)}
    standings = rank_agents(best_first, comparisons, with_fewer_deals, [entry.name for entry in models])
    ratings = {
        entry.name: round(float(rating), 1) for entry, rating in zip(rated, _ratings(tournament, rated), strict=True)
    }
    tied_pairs = [{each.ahead, each.behind} for each in comparisons if not each.significant]
    played = tournament.entries + tournament.models + [rival.entry for rival in tournament.best_responses.values()]

    agents = []
    for name, standing in standings.items():
        entry = entries[name]
        agents.append(
            {
                "name": name,
                "version": entry.runs[0].version if len(entry.runs) == 1 else None,
                "about": _description(entry),
                "runs": len(entry.runs),
                "rank": standing.rank,
                "shared": standing.shared,
                "tied_with": [other for other in best_first if {name, other} in tied_pairs],
                "deals": deals[name],
                **estimates[name]._asdict(),
                "gap": _gap_json(standing),
                "rating": ratings.get(name),
                **_details(tournament, entry),
                **_greatest_gain(tournament, entry),
                "language_model": _model_json(tournament, entry) if entry.is_model else None,
            }
        )
    return {
        "game": suite.game.id,
        "title": suite.game.title,
        "page": suite.game.short_id,
        "suite": suite.name,
        "options": suite.options.as_json(),
        "teams": None if suite.game.teams is None else suite.game.teams_for(suite.options),
        "deals": len(suite.seeds),
        "panel": [member.name for member in suite.panel],
        "baseline": baseline_name(suite.game),
        "conclusion": conclusion(standings, comparisons),
        "agents": agents,
        "faults": [vars(fault) for entry in played for fault in tournament.faults_of(entry)],
        "duplication_saving": _median_saving(tournament, rated),
        "command": command,
    }


def _compare(tournament: Tournament, entries: Sequence[Entry]) -> tuple[dict[str, Estimate], list[Comparison]]:
    """Each entry's score against the panel, and the gap between each pair of entries."""
    if not entries:
        return {}, []
    plain = {}
    scores = {}
    means = []
    for entry in entries:
        for number, member in enumerate(tournament.panel):
            plain[entry.name, number] = tournament.payoffs(entry, member).mean(axis=-1)
            scores[entry.name, number] = tournament.deal_scores(entry, member)
        if entry.is_model:
            means.append(float(np.mean([tournament.deal_scores(entry, member).mean() for member in tournament.panel])))
    bounds = payoff_range(tournament.suite.options, plain, tournament.suite.game)
    return compare_agents(scores, stretched(bounds, means))


def _model_json(tournament: Tournament, entry: Entry) -> Json:
    """What a language model used in its games, and which members of the panel judged its moves."""
    usage = tournament.usage[entry.name]
    # The number of reused replies is left out, so that the results do not depend on the cache.
    counts = {name: count for name, count in vars(usage).items() if name != "kept"}
    judges = [member.name for member in tournament.panel if tournament.is_judged(entry, member)]
    model = entry.runs[0].source.endpoint.model
    return {"model": model, **counts, "bad_share": usage.bad_share, "judged_by": judges}


def _description(entry: Entry) -> str:
    if entry.is_model:
        return f"The language model {entry.runs[0].source.endpoint.model}, which reads each position as text."
    words = describe(entry.name, entry.runs[0].source).words
    return f"A method, with {len(entry.runs)} runs. {words}" if len(entry.runs) > 1 else words


def _gap_json(standing: Standing) -> Json | None:
    if standing.gap is None:
        return None
    return standing.gap.difference._asdict() | {"to": standing.gap.ahead, "verdict": standing.verdict}


def _details(tournament: Tournament, entry: Entry) -> Json:
    def against(opponents: Sequence[Entry]) -> Json:
        cells = {}
        for opponent in opponents:
            payoff = tournament.mean_payoff(entry, opponent)
            deals = tournament.deals(entry, opponent)
            too_few = deals < FEWEST_DEALS and payoff.low <= 0 <= payoff.high
            cells[opponent.name] = payoff._asdict() | {"deals": deals, "too_few_deals": too_few}
        return cells

    against_panel = [scores for member in tournament.panel for scores in tournament.scores(entry, member)]
    seconds = sum(scores.seconds for scores in against_panel)
    decisions = sum(scores.decisions for scores in against_panel)
    rivals = [] if entry.is_model else [other for other in tournament.valid_entries() if other is not entry]
    return {
        "by_seat": np.mean([scores.payoffs.mean(axis=0) for scores in against_panel], axis=0).tolist(),
        "against": against(tournament.panel),
        "cross": against(rivals),
        "illegal": sum(scores.illegal for scores in against_panel),  # Only a suite that sets `on_illegal` allows any.
        # A language model's time would mostly say how many of its replies were cached.
        "seconds_a_move": None if entry.is_model else seconds / max(1, decisions),
        **_curve(tournament.suite, entry),
    }


def _curve(suite: Suite, entry: Entry) -> Json:
    """The entry's learning curve. A curve that was recorded under other rules says nothing about this board."""
    agents = [run.source for run in entry.runs]
    curve = learning_curve(agents, baseline_name(suite.game))
    if curve and not all(_was_evaluated_under(suite, agent) for agent in agents):
        return {"curve": [], "curve_left_out": True}
    return {"curve": curve, "curve_left_out": False}


def _was_evaluated_under(suite: Suite, agent: Any) -> bool:
    try:
        # This fills in any option that the game gained after the agent was saved.
        options = suite.game.configure(agent.about.get("options", {}))
        if suite.game.base is not None and agent.about["training"]["config"]["game"] != suite.game.id:
            return False
    except UNREADABLE:
        return False
    return rules_key(options.as_json()) == rules_key(suite.options.as_json())


def _greatest_gain(tournament: Tournament, entry: Entry) -> Json:
    """The payoff of this entry's strongest rival in their rematch, and what that payoff shows."""
    if entry.is_model:  # It meets no rivals.
        return {"exploitability": None, "gain_verdict": NOT_MEASURED}
    rival = tournament.strongest_rival(entry)
    if rival is None:
        was_tried = any(each.deals >= ENOUGH_DEALS for each in tournament.rivals(entry))
        return {"exploitability": None, "gain_verdict": NONE_FOUND if was_tried else NOT_MEASURED}
    gain = tournament.mean_payoff(rival.entry, entry, rematch=True)
    deals = tournament.deals(rival.entry, entry, rematch=True)
    if gain.low <= 0 and deals < ENOUGH_DEALS:
        return {"exploitability": None, "gain_verdict": NOT_MEASURED}
    measured = gain._asdict() | {"by": rival.entry.name, "deals": deals}
    return {"exploitability": measured, "gain_verdict": CONFIRMED if gain.low > 0 else NOT_CONFIRMED}


def _ratings(tournament: Tournament, entries: Sequence[Entry]) -> Doubles:
    """Bradley-Terry ratings, on the Elo scale.

    A wins a deal from B if A does better against a table of B than B does against a table of A. A tie is half a win.
    """
    if len(entries) < 2:
        return np.zeros(len(entries))
    wins = np.zeros((len(entries), len(entries)))
    for (row, entry), (column, other) in itertools.permutations(enumerate(entries), 2):
        own = tournament.payoffs(entry, other).mean(axis=(0, 1, 3))
        theirs = tournament.payoffs(other, entry).mean(axis=(0, 1, 3))
        shared_deals = min(len(own), len(theirs))
        gaps = (own[:shared_deals] - theirs[:shared_deals]).round(9)
        wins[row, column] = _PRIOR_WINS + np.count_nonzero(gaps > 0) + np.count_nonzero(gaps == 0) / 2
    return ELO_SCALE * choix.ilsr_pairwise_dense(wins, max_iter=10_000)


def _median_saving(tournament: Tournament, entries: Sequence[Entry]) -> float | None:
    """What duplicate deals save in close matches: those of each entry but `random` against the panel's last member."""
    opponent = tournament.panel[-1]
    others = [entry for entry in entries if entry.runs[0].version not in (_RANDOM, opponent.runs[0].version)]
    teams = tournament.suite.game.teams_for(tournament.suite.options)
    savings = []
    for entry in others:
        for scores in tournament.scores(entry, opponent):
            by_game = np.column_stack([scores.payoffs[:, team].sum(axis=1) for team in teams])
            savings.append(duplication_saving(by_game))
    finite = [saving for saving in savings if math.isfinite(saving)]
    return round(float(np.median(finite)), 2) if finite else None


def overall(boards: Sequence[Json]) -> list[Json]:
    """Each agent's mean over these games, on a scale where `random` has 0 and an agent as strong as the panel has 100.

    Only an agent that is on every board has an overall score. Without `random` there is no scale, so nobody has one.
    """
    points: dict[str, list[float]] = {}
    margins: dict[str, list[float]] = {}
    for board in boards:
        random_score = next((agent["mean"] for agent in board["agents"] if agent["version"] == _RANDOM), None)
        if random_score is None:
            return []
        one_point = -random_score / PANEL_POINTS
        for agent in board["agents"]:
            margin = max(agent["high"] - agent["mean"], agent["mean"] - agent["low"])
            points.setdefault(agent["name"], []).append(PANEL_POINTS + agent["mean"] / one_point)
            margins.setdefault(agent["name"], []).append(margin / one_point)
    rows = []
    for name in points:
        if len(points[name]) == len(boards):
            mean = sum(points[name]) / len(boards)
            margin = math.hypot(*margins[name]) / len(boards)  # The games are independent, so margins add as squares.
            rows.append({"name": name, **Estimate(mean, mean - margin, mean + margin)._asdict()})
    return sorted(rows, key=lambda row: -row["mean"])
