"""Agents for Parlour's games, and the means to compare them."""

from parlour_agents.base import Agent
from parlour_agents.loading import from_sb3, load, search
from parlour_agents.matches import Match, match
from parlour_agents.players.schooling import UntrainedRules
from parlour_agents.solving.measuring import exploitability

__all__ = ["Agent", "Match", "UntrainedRules", "exploitability", "from_sb3", "load", "match", "search"]
