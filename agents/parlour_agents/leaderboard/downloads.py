"""A leaderboard's results as tables. Every download is made from the same rows."""

from collections.abc import Sequence
from typing import Any

from parlour_agents.evaluation.statistics import Estimate
from parlour_agents.leaderboard.results import Json, as_estimate

Rows = list[list[Any]]


def place(agent: Json) -> str:
    return f"{agent['rank']}" + "=" * agent["shared"]


def gap_in_words(agent: Json) -> str:
    return f"{gap['verdict']} {gap['to']}: {as_estimate(gap)}" if (gap := agent["gap"]) else ""


def gain_in_words(agent: Json) -> str:
    if not (gain := agent["exploitability"]):
        return "none found"
    return "none confirmed: " * (gain["low"] <= 0) + f"{as_estimate(gain)}, by {gain['by']}"


def points(row: Json) -> str:
    return f"{row['mean']:z.1f} ({row['low']:z.1f} to {row['high']:z.1f})"


def summary_rows(boards: Sequence[Json]) -> Rows:
    rows: Rows = [["game", "rank", "agent", "score", "deals", "paired gap"]]
    for board in boards:
        for each in board["agents"]:
            rows.append(
                [board["title"], place(each), each["name"], as_estimate(each), f"{each['deals']:,}", gap_in_words(each)]
            )
    return rows


def overall_rows(results: Json) -> Rows:
    return [["agent", "overall score"], *([row["name"], points(row)] for row in results["overall"])]


def _record(board: Json, agent: Json) -> Json:
    record = {"game": board["game"], "suite": board["suite"], "agent": agent["name"], "rank": agent["rank"]}
    record |= {"tied": agent["shared"], "score": as_estimate(agent)}
    record |= {key: agent[key] for key in ("rating", "deals", "runs", "seconds_a_move", "illegal")}
    if gap := agent["gap"]:
        record |= {"verdict": gap["verdict"], "gap to": gap["to"], "gap": as_estimate(gap)}
    if gain := agent["exploitability"]:
        record |= {"greatest gain": as_estimate(gain), "gain by": gain["by"]}
    record |= {f"against {name}": as_estimate(each) for name, each in (agent["cross"] | agent["against"]).items()}
    return record | {f"seat {seat}": payoff for seat, payoff in enumerate(agent["by_seat"])}


def whole_rows(results: Json, exact: bool) -> Rows:
    """Every column. If `exact`, nothing is rounded, and an interval takes three."""
    records = [_record(board, agent) for board in results["games"] for agent in board["agents"]]
    records += [{"game": "overall", "agent": row["name"], "score": as_estimate(row)} for row in results["overall"]]

    def cells(name: str, value: Any) -> Json:
        if not exact:
            return {name: f"{value:.3g}" if isinstance(value, float) else value}
        if not isinstance(value, Estimate):
            return {name: value}
        return (
            value._asdict() if name == "score" else dict(zip((name, f"{name} low", f"{name} high"), value, strict=True))
        )

    flat = [{key: cell for pair in record.items() for key, cell in cells(*pair).items()} for record in records]
    names = list(dict.fromkeys(name for record in flat for name in record))
    names.sort(key=lambda name: name.startswith("against ") + 2 * name.startswith("seat "))
    return [names, *([record.get(name, "") for name in names] for record in flat)]
