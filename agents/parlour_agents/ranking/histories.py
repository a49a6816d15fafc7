"""What saved runs tell of an agent: its learning curve, and the best responses trained against it."""

import contextlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from parlour_agents.arena.statistics import Estimate
from parlour_agents.formats.documents import read_json
from parlour_agents.players.trained import CARD
from parlour_envs.core.options import COMMON_OPTIONS

_UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)  # these extras never stop a leaderboard


def _estimate(row: Mapping[str, Any], column: str) -> Estimate:
    return Estimate(*(float(row[column + ending]) for ending in ("", "_low", "_high")))


def rules_key(options: Mapping[str, Any]) -> str:
    return json.dumps({name: value for name, value in options.items() if name not in COMMON_OPTIONS}, sort_keys=True)


def learning_curve(agent: Any, baseline: str) -> list[dict[str, Any]]:
    """The agent's payoff against the baseline as it trained, if it has kept that."""
    with contextlib.suppress(*_UNREADABLE):
        rows = agent.about["training"]["progress"]
        return [{"steps": int(row["steps"]), "payoff": _estimate(row, f"payoff_{baseline}")} for row in rows]
    return []


def find_exploits(folders: Iterable[Path]) -> dict[tuple[str | None, str], Estimate]:
    """The greatest gain of any `--exploit` run in these folders, by its target's version and its rules."""
    gains: dict[tuple[str | None, str], Estimate] = {}
    for path in sorted(
        {path for folder in folders for pattern in (CARD, f"*/{CARD}") for path in folder.glob(pattern)}
    ):
        with contextlib.suppress(*_UNREADABLE):
            card = read_json(path)
            final = card["training"]["final"]
            if final["target_version"]:
                key, gain = (
                    (
                        f"{final['target_version']}",
                        f"{card['game']}_v{card['game_version']}" + rules_key(card["options"]),
                    ),
                    _estimate(final, "gain" if "gain" in final else "payoff_target"),
                )
                gains[key] = max(gain, gains.get(key, gain))
    return gains
