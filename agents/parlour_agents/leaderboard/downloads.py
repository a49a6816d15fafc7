"""A leaderboard's results as words and tables. Every download is made from the same rows."""

from collections.abc import Sequence
from typing import Any

from parlour_agents.evaluation.statistics import Estimate
from parlour_agents.leaderboard.ranks import FEW_DEALS, FEW_RUNS
from parlour_agents.leaderboard.results import Json, as_estimate

Rows = list[list[Any]]  # The first row is the header.
_VERDICTS = {FEW_DEALS: "too few deals to tell it from", FEW_RUNS: "too few runs to tell it from"}


def rank_in_words(agent: Json) -> str:
    return f"{agent['rank']}=" if agent["shared"] else str(agent["rank"])


def gap_in_words(agent: Json) -> str:
    gap = agent["gap"]
    if not gap:
        return ""
    return f"{_VERDICTS.get(gap['verdict'], gap['verdict'])} {gap['to']}: {as_estimate(gap)}"


def gain_in_words(agent: Json) -> str:
    gain = agent["exploitability"]
    if not gain:
        return "no agent was found to beat it"
    words = f"{as_estimate(gain)}, by {gain['by']}"
    return words if gain["low"] > 0 else f"not clearly above 0: {words}"


def overall_in_words(row: Json) -> str:
    return f"{row['mean']:z.1f} ({row['low']:z.1f} to {row['high']:z.1f})"


def summary_rows(boards: Sequence[Json]) -> Rows:
    """The short table that the command prints."""
    rows: Rows = [["game", "rank", "agent", "score", "deals", "gap to a higher agent"]]
    for board in boards:
        for agent in board["agents"]:
            row = [board["title"], rank_in_words(agent), agent["name"], as_estimate(agent)]
            rows.append([*row, f"{agent['deals']:,}", gap_in_words(agent)])
    return rows


def overall_rows(results: Json) -> Rows:
    return [["agent", "overall score"], *([row["name"], overall_in_words(row)] for row in results["overall"])]


def full_rows(results: Json, exact: bool) -> Rows:
    """Every column of the results. With `exact`, nothing is rounded, and an estimate takes three columns.

    Users' scripts read these columns by name. The site's front page explains each one.
    """
    records = [_record(board, agent) for board in results["games"] for agent in board["agents"]]
    records += [{"game": "overall", "agent": row["name"], "score": as_estimate(row)} for row in results["overall"]]
    records = [_split_estimates(record) if exact else _rounded(record) for record in records]
    columns = list(dict.fromkeys(column for record in records for column in record))
    columns.sort(key=lambda column: (column.startswith("seat "), column.startswith("against ")))
    return [columns, *([record.get(column, "") for column in columns] for record in records)]


def _record(board: Json, agent: Json) -> Json:
    record = {
        "game": board["game"],
        "suite": board["suite"],
        "agent": agent["name"],
        "rank": agent["rank"],
        "tied": agent["shared"],
        "score": as_estimate(agent),
    }
    record |= {key: agent[key] for key in ("rating", "deals", "runs", "seconds_a_move", "illegal")}
    gap = agent["gap"]
    if gap:
        record |= {"verdict": gap["verdict"], "gap to": gap["to"], "gap": as_estimate(gap)}
    gain = agent["exploitability"]
    if gain:
        record |= {"greatest gain": as_estimate(gain), "gain by": gain["by"]}
    record |= {f"against {name}": as_estimate(each) for name, each in (agent["cross"] | agent["against"]).items()}
    return record | {f"seat {seat}": payoff for seat, payoff in enumerate(agent["by_seat"])}


def _rounded(record: Json) -> Json:
    return {column: f"{value:.3g}" if isinstance(value, float) else value for column, value in record.items()}


def _split_estimates(record: Json) -> Json:
    split: Json = {}
    for column, value in record.items():
        if column == "score":
            split |= value._asdict()
        elif isinstance(value, Estimate):
            split |= {column: value.mean, f"{column} low": value.low, f"{column} high": value.high}
        else:
            split[column] = value
    return split
