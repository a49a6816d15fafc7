"""Agents for Parlour's games, and the means to compare them."""

from parlour_agents.base import Agent
from parlour_agents.evaluation.judged_scores import Judging
from parlour_agents.evaluation.match_result import Match
from parlour_agents.evaluation.matches import match
from parlour_agents.evaluation.statistics import Estimate
from parlour_agents.gym import SeatVectorEnv
from parlour_agents.judging.review_results import Review, ReviewedMove, ReviewSummary
from parlour_agents.judging.reviews import review, review_games
from parlour_agents.llm.language_agent import Usage
from parlour_agents.llm.text_env import TextEnv, text_env
from parlour_agents.loading import from_sb3, load, search
from parlour_agents.mixtures import mixture
from parlour_agents.policies.trained_options import UntrainedRules
from parlour_agents.recording import Recording, record
from parlour_agents.solving.exact_exploitability import exploitability
from parlour_envs import Lineup

__all__ = [
    "Agent",
    "Estimate",
    "Judging",
    "Lineup",
    "Match",
    "Recording",
    "Review",
    "ReviewSummary",
    "ReviewedMove",
    "SeatVectorEnv",
    "TextEnv",
    "UntrainedRules",
    "Usage",
    "exploitability",
    "from_sb3",
    "load",
    "match",
    "mixture",
    "record",
    "review",
    "review_games",
    "search",
    "text_env",
]
