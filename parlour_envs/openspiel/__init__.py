"""Parlour's games as OpenSpiel games, and adapters between agents and policies. This needs the `openspiel` extra."""

from parlour_envs.utils.extras import require

require("openspiel", "parlour_envs.openspiel", "pyspiel")

from parlour_envs.openspiel.games import load  # noqa: E402
from parlour_envs.openspiel.policies import as_agent, as_policy  # noqa: E402

__all__ = ["as_agent", "as_policy", "load"]
