"""Read the name of a mixture, such as `mix:runs/a@0.7,runs/b@0.3`."""

from typing import Any

from parlour_agents.solving.solvers import BEST_PREFIX
from parlour_envs.errors import InputError
from parlour_envs.utils.imports import names_code

MIX_PREFIX = "mix:"
_EXAMPLE = "mix:runs/a@0.7,runs/b@0.3"


def names_mixture(agent: Any) -> bool:
    """Say whether `agent` is the name of a mixture. A name such as `mix:Mine` means a user's module called `mix`."""
    return isinstance(agent, str) and agent.strip().lower().startswith(MIX_PREFIX) and not names_code(agent)


def read_mixture(name: str) -> tuple[list[str], list[float]]:
    """Return the names of a mixture's members, and their weights. If no member has a weight, the weights are equal."""
    parts = [part.strip() for part in name.strip()[len(MIX_PREFIX) :].split(",")]
    if any("@" in part for part in parts):
        members = [part.rpartition("@")[0].strip() for part in parts]
        weights = [_weight(part) for part in parts]
    else:
        members = parts
        weights = [1.0] * len(parts)
    for member in members:
        _check_member(member, name)
    return members, weights


def _weight(part: str) -> float:
    _, separator, weight = part.rpartition("@")
    try:
        return float(weight if separator else "")
    except ValueError:
        raise InputError(f"{part!r} has no weight. Give every member one, as in {_EXAMPLE}, or give none.") from None


def _check_member(member: str, name: str) -> None:
    while member.lower().startswith(BEST_PREFIX):
        member = member[len(BEST_PREFIX) :].strip()
    if not member or member.lower().startswith(MIX_PREFIX):
        raise InputError(f"{name!r} must list single agents with commas between them, as in {_EXAMPLE}.")
    # A run's config may hold this name, and those who read a config take it for a name that imports nothing.
    if names_code(member):
        raise InputError(
            f"A mixture's name can list only our own agents and saved agents, and not {member}. Write a function that "
            "returns parlour_agents.mixture(...), and name that function as module:attribute."
        )
