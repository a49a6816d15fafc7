"""Exact answers for small games: exploitability, best responses and equilibria."""

from parlour_agents.solving.exact_exploitability import Estimated, Exploitability, exploitability
from parlour_agents.solving.solvers import CFR, BestResponse
from parlour_envs.engine.chance_enumerator import Unsolvable

__all__ = ["CFR", "BestResponse", "Estimated", "Exploitability", "Unsolvable", "exploitability"]
