"""Ground truth for small games: exact exploitability, best responses and equilibria."""

from parlour_agents.solving.agents import CFR, BestResponse
from parlour_agents.solving.measuring import Estimated, Exploitability, exploitability
from parlour_envs.engine.lister import Unsolvable

__all__ = ["CFR", "BestResponse", "Estimated", "Exploitability", "Unsolvable", "exploitability"]
