"""Agents for Parlour's games, and the means to compare them."""

from parlour_agents.base import Agent
from parlour_agents.loading import from_sb3, load

__all__ = ["Agent", "from_sb3", "load"]
