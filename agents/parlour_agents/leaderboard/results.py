"""From a tournament's scores to its results, as the JSON data from which the site and every download are made."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import choix
import numpy as np

from parlour_agents.evaluation.comparisons import judge, payoff_range
from parlour_agents.evaluation.curves import learning_curve
from parlour_agents.evaluation.statistics import Estimate, duplication_saving
from parlour_agents.leaderboard.exploits import Exploits, rules_key
from parlour_agents.leaderboard.ranks import conclusion, places
from parlour_agents.leaderboard.tournament import Entry, Tournament
from parlour_agents.loading import baseline_name, describe
from parlour_envs.core.records import Doubles

Json = dict[str, Any]
ELO_SCALE = 400 / math.log(10)
_PRIOR = 0.5  # deals won by each side before any is played, which keeps a perfect record finite


def as_estimate(found: Mapping[str, Any]) -> Estimate:
    return Estimate(found["mean"], found["low"], found["high"])


def _ratings(tournament: Tournament, entries: Sequence[Entry]) -> Doubles:
    """Bradley-Terry on the Elo scale. An agent wins a deal if it does better against the other than the reverse."""
    wins = np.zeros((len(entries), len(entries)))
    for (row, one), (column, other) in itertools.permutations(enumerate(entries), 2):
        own, theirs = (tournament.payoffs(*pair).mean(axis=(0, 1, 3)) for pair in ((one, other), (other, one)))
        gaps = own[: len(theirs)] - theirs[: len(own)]
        wins[row, column] = _PRIOR + (np.sign(gaps.round(9)) + 1).sum() / 2
    return ELO_SCALE * choix.ilsr_pairwise_dense(wins, max_iter=10_000) if len(entries) > 1 else wins.sum(axis=1)


def _saving(tournament: Tournament, entries: Sequence[Entry]) -> float | None:
    """The median over the closest matches: each learned or searching agent against the panel's last member."""
    table = tournament.panel[-1]
    others = [each for each in entries if each.runs[0].version not in ("random-v0", table.runs[0].version)]
    savings = [duplication_saving(scores.payoffs) for each in others for scores in tournament.scores(each, table)]
    finite = [saving for saving in savings if math.isfinite(saving)]
    return round(float(np.median(finite)), 2) if finite else None


def _greatest_gain(tournament: Tournament, entry: Entry, exploits: Exploits) -> Json | None:
    """By any other entry or `--exploit` run, on deals that did not choose it."""
    suite, gains = tournament.suite, []
    if (rival := tournament.rival(entry)) and tournament.has_rematch(rival, entry):
        gains.append((tournament.gain(rival, entry, fresh=True), rival.name))
    key = entry.runs[0].version, suite.game.id + rules_key(suite.options.as_json())
    gains += [exploits[key]] if key in exploits and len(entry.runs) == 1 else []
    if not gains:
        return None
    gain, by = max(gains, key=lambda found: (found[0].low > 0, found[0].mean))
    return gain._asdict() | {"by": by}


def _details(tournament: Tournament, entry: Entry, exploits: Exploits) -> Json:
    def against(tables: Sequence[Entry]) -> Json:
        return {
            table.name: tournament.gain(entry, table)._asdict() | {"deals": tournament.payoffs(entry, table).shape[2]}
            for table in tables
        }

    played = [scores for member in tournament.panel for scores in tournament.scores(entry, member)]
    by_seat = np.mean([scores.payoffs.mean(axis=0) for scores in played], axis=0)
    return {
        "by_seat": by_seat.tolist(),
        "against": against(tournament.panel),
        "cross": against([each for each in tournament.sound() if each is not entry]),
        "exploitability": _greatest_gain(tournament, entry, exploits),
        "illegal": sum(scores.illegal for scores in played),  # which only a suite's own `on_illegal` allows
        "seconds_a_move": sum(each.seconds for each in played) / max(1, sum(each.decisions for each in played)),
        "curve": learning_curve([run.source for run in entry.runs], baseline_name(tournament.suite.game)),
    }


def _about(entry: Entry) -> str:
    words = describe(entry.name, entry.runs[0].source).words
    return f"A method, with {len(entry.runs)} runs. {words}" if entry.runs[1:] else words


def rank(tournament: Tournament, command: str, exploits: Exploits) -> Json:
    suite, entries = tournament.suite, {each.name: each for each in tournament.sound()}
    scores = {
        (name, number): tournament.payoffs(entry, member).mean(axis=-1)
        for name, entry in entries.items()
        for number, member in enumerate(tournament.panel)
    }
    estimates, comparisons = judge(scores, payoff_range(suite.options, scores))
    deals = {name: min(each.shape[-1] for (own, _), each in scores.items() if own == name) for name in entries}
    order = sorted(entries, key=lambda name: -estimates[name].mean)
    found = places(order, comparisons, {name for name in order if deals[name] < len(suite.seeds)})
    ratings, agents = dict(zip(entries, _ratings(tournament, list(entries.values())), strict=True)), []
    unsure = [{each.ahead, each.behind} for each in comparisons if not each.significant]
    for name, place in found.items():
        entry, gap = entries[name], place.gap
        agents.append(
            {"name": name, "version": None if entry.runs[1:] else entry.runs[0].version, "about": _about(entry)}
            | {"runs": len(entry.runs), "rank": place.rank, "shared": place.shared}
            | {"tied_with": [other for other in order if {name, other} in unsure], "deals": deals[name]}
            | estimates[name]._asdict()
            | {"gap": gap and gap.difference._asdict() | {"to": gap.ahead, "verdict": place.verdict}}
            | {"rating": round(float(ratings[name]), 1), **_details(tournament, entry, exploits)}
        )
    return {
        "game": suite.game.id,
        "title": suite.game.title,
        "page": suite.game.short_id,
        "suite": suite.name,
        "options": suite.options.as_json(),
        "deals": len(suite.seeds),
        "panel": [member.name for member in suite.panel],
        "baseline": baseline_name(suite.game),
        "conclusion": conclusion(found, comparisons),
        "agents": agents,
        "faults": list(map(vars, tournament.faults.values())),
        "duplication_saving": _saving(tournament, list(entries.values())),
        "command": command,
    }


def overall(boards: Sequence[Json]) -> list[Json]:
    """The mean over these games, on a scale in which `random` has 0 and parity with the panel is 100.

    Only an agent that is on every board has one. The games' deals are independent, so their margins add as squares.
    """
    found: dict[str, list[tuple[float, float]]] = {}
    for board in boards:
        unit = -next(each["mean"] for each in board["agents"] if each["version"] == "random-v0") / 100
        for each in board["agents"]:
            margin = max(each["high"] - each["mean"], each["mean"] - each["low"])
            found.setdefault(each["name"], []).append((100 + each["mean"] / unit, margin / unit))
    rows = []
    for name, parts in found.items():
        if len(parts) == len(boards):
            mean, margin = sum(part[0] for part in parts) / len(parts), math.hypot(*(p[1] for p in parts)) / len(parts)
            rows.append({"name": name, **Estimate(mean, mean - margin, mean + margin)._asdict()})
    return sorted(rows, key=lambda row: -row["mean"])
