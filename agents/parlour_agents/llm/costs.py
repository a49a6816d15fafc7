"""What a match with language models will cost, and what it did."""

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_agents.evaluation.schedule import Entrant
from parlour_agents.llm.language_agent import TRANSCRIPT_FORMAT, LanguageAgent, Usage
from parlour_agents.loading import baseline_name, load
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions

USUAL_REQUESTS, MOST_USUAL_DEALS = 500, 20
_PILOT_DEALS = 8


class RequestCosts:
    """It is true if any of the sides is a language model."""

    def __init__(self, game: Game, options: BaseOptions, sides: Mapping[str, Sequence[Entrant]]) -> None:
        self.game, self.options, self.runs = game, options, {name: len(runs) for name, runs in sides.items()}
        models = {
            name: [run.source for run in runs if isinstance(run.source, LanguageAgent)] for name, runs in sides.items()
        }
        self.models = {name: agents for name, agents in models.items() if agents}

    def __bool__(self) -> bool:
        return bool(self.models)

    def _requests_in_a_deal(self, stand_in: str) -> float:
        """If the models played as this agent does, both alone and as the table."""
        model, rival = load(stand_in, self.game), load(baseline_name(self.game), self.game)
        seeds = deal_seeds(_PILOT_DEALS, "pilot")
        decisions = play_duplicate(model, rival, self.options, seeds).decisions
        if self.options.num_players > 2:
            decisions += play_duplicate(rival, model, self.options, seeds).field_decisions
        meetings = sum(
            len(agents) * (sum(self.runs.values()) - self.runs[name]) for name, agents in self.models.items()
        )
        return meetings * decisions / _PILOT_DEALS

    @functools.cached_property
    def _usual_requests(self) -> float:
        return self._requests_in_a_deal(baseline_name(self.game))

    def usual_deals(self) -> int:
        return int(np.clip(USUAL_REQUESTS // max(1, self._usual_requests), 2, MOST_USUAL_DEALS))

    def open(self, deals: int) -> None:
        """Say what is to come, and start the counts afresh."""
        good, aimless = deals * self._usual_requests, deals * self._requests_in_a_deal("random")
        about = [f"{float(f'{each:.2g}'):,.0f}" for each in (good, 2 * aimless)]
        print(
            f"These {deals:,} deals will take about {about[0]} requests, or {about[1]} if every reply is bad. "
            "Replies that are on disk are not asked for again.",
            file=sys.stderr,
            flush=True,
        )
        for agents in self.models.values():
            for agent in agents:
                agent.usage, agent.exchanges = Usage(), []

    def close(self) -> tuple[dict[str, Usage], list[dict[str, Any]]]:
        """Each side's usage, and the transcript."""
        usage, transcript = {}, []
        for name, agents in self.models.items():
            usage[name] = sum((agent.usage for agent in dict.fromkeys(agents)), Usage())
            for agent in agents:
                about = {
                    "format": TRANSCRIPT_FORMAT,
                    "game": self.game.id,
                    "agent": name,
                    "model": agent.endpoint.model,
                }
                transcript += [about | each.as_json() for each in agent.exchanges or []]
                agent.exchanges = None
        return usage, transcript
