"""Migrates configs and checkpoints of formats 1 and 2 to format 3, as they are loaded."""

from collections.abc import Mapping
from typing import Any

from parlour_agents.loading import path_name, shipped_folders
from parlour_envs.core.game import Game
from parlour_envs.seating.lineup import map_agents
from parlour_train.runs.opponent_names import AGENT_KEYS, with_version

OLD_FORMATS = (1, 2)


def migrate_config(values: Mapping[str, Any], stored_format: int, game: Game) -> dict[str, Any]:
    """Give each built-in opponent the version that its bare name meant when the config was written.

    In format 1, `ppo` is `ppo-v0`. In format 2 it is `ppo-v1`, if the game has that agent.
    """
    has_v1 = len(shipped_folders(game)) > 1
    ppo_version = 1 if stored_format == 2 and has_v1 else 0

    def add_version(agent: Any) -> Any:
        if isinstance(agent, str) and agent.strip().lower() == "td":  # No agent of ours had that name then.
            return path_name(agent.strip())
        return with_version(agent, ppo_version)

    migrated = dict(values)
    for key in AGENT_KEYS:
        if values.get(key) is not None:
            migrated[key] = [map_agents(add_version, choice) for choice in values[key]]
    return migrated


def migrate_checkpoint(record: Mapping[str, Any], arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record that format 3 would have for the same arrays.

    Formats 1 and 2 do not describe their arrays. They always have the same three parts, with arrays that are named
    `policy/NAME`, `optimizer/INDEX/NAME` and `pool/INDEX/NAME`. Format 1 has no `reads`.
    """

    def named(prefix: str, kind: str) -> dict[str, Any]:
        keys = [key for key in arrays if key.startswith(prefix)]
        return {"dict": [[key.removeprefix(prefix), {kind: key}] for key in keys]}

    def indices(part: str) -> list[int]:
        return sorted({int(key.split("/")[1]) for key in arrays if key.startswith(f"{part}/")})

    moments = [[index, named(f"optimizer/{index}/", "tensor")] for index in indices("optimizer")]
    snapshots = [named(f"pool/{index}/", "array") for index in indices("pool")]
    return {
        "config": {**record["config"], "format": record["format"]},
        "steps": record["steps"],
        "seconds": record.get("seconds", 0),
        "rows": record.get("rows", []),
        "resumed_at": record.get("resumed_at", []),
        "notes": {"reads": record.get("reads")},
        "state": {
            "policy": named("policy/", "tensor"),
            "optimizer": {"dict": moments},
            "self_play": {"dict": [["snapshots", snapshots]]},
        },
    }
