"""Play the language models on a leaderboard, within their budget of requests.

The number of deals is fixed before any request is sent. Stopping when the budget ran out would favour the short games.
"""

import bisect
import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from parlour_agents.evaluation.judged_scores import FEWEST_JUDGED_DEALS
from parlour_agents.jobs.dispatch import progress_bar
from parlour_agents.leaderboard.tournament import Tournament, play_models
from parlour_agents.llm.costs import DealCost, deal_cost, roughly
from parlour_agents.llm.endpoint import LlmSettings
from parlour_agents.llm.request_budget import BudgetSpent, RequestBudget
from parlour_agents.loading import baseline_name, load
from parlour_envs.core.options import Allowed
from parlour_envs.core.scene import listed
from parlour_envs.errors import InputError

MOST_REQUESTS = 10**9
_MARGIN = 1.1  # The model's games may be longer than the few games that the estimate comes from.
_PUBLIC_FIELDS = ("reasoning_effort", "effort")


@dataclass(frozen=True)
class _Series:
    """The games of one model against one member of a panel: what a deal costs, and how many deals there may be."""

    tournament: Tournament
    cost: DealCost
    most_deals: int


class RequestPlan:
    """The largest number of deals that a budget covers even if every reply is bad.

    All the models share the budget, and play the same number of deals in every game whose suite has that many.

    Args:
        tournaments: The tournaments, which all have the same language models.
        budget: The most requests that may be sent, if the user has said.

    Attributes:
        budget: The most requests that may be sent.
        deals: The number of deals.

    Raises:
        InputError: If there is no budget, or if it covers too few deals. The message says what would be enough.
    """

    def __init__(self, tournaments: Sequence[Tournament], budget: int | None) -> None:
        if budget is not None:
            budget = Allowed("", int, 1, MOST_REQUESTS).check("--requests", budget)
        self._tournaments = tournaments
        self._series = [series for tournament in self._tournaments for series in _series_of(tournament)]
        most_deals = max(series.most_deals for series in self._series)
        self.deals = min(FEWEST_JUDGED_DEALS, most_deals)
        least = _needed(self._series, self.deals)
        if budget is None or budget < least:
            problem = "A language model needs a budget" if budget is None else f"A budget of {budget:,} is too small"
            raise InputError(
                f"{problem}, so nothing was sent. Give --requests {least} or more, which covers "
                f"{self.deals} deals{self._in_each_game()}. A larger budget buys more deals, and a narrower interval."
            )
        self.budget = budget
        more_deals = range(self.deals + 1, most_deals + 1)
        self.deals += bisect.bisect_right(more_deals, budget, key=lambda deals: _needed(self._series, deals))

    def share_of(self, tournament: Tournament) -> int:
        """A budget that would buy the same deals if this tournament were played alone."""
        if len(self._tournaments) == 1:
            return self.budget
        return _needed([each for each in self._series if each.tournament is tournament], self.deals)

    def play(self) -> int:
        """Play the models' games, and return the number of blocks that were played.

        Raises:
            InputError: If the budget runs out. A score from only the games that had ended would be biased.
        """
        with progress_bar(self.budget, "requests") as bar:
            budget = RequestBudget(self.budget, on_request=bar.update)
            for tournament in self._tournaments:
                for entry in tournament.models:
                    entry.runs[0].source.endpoint.before_each_request(budget.spend)
            try:
                played = sum(play_models(tournament, self.deals) for tournament in self._tournaments)
            except BudgetSpent:
                raise InputError(
                    f"The budget of {self.budget:,} requests ran out before the {self.deals:,} deals were finished, so "
                    "the site was not written. Every reply is kept. Run the command again to carry on: it sends at "
                    "most --requests more."
                ) from None
        print(f"Sent {budget.sent:,} of the {self.budget:,} requests in the budget.", file=sys.stderr)
        return played

    def __str__(self) -> str:
        likely = worst = prompt_tokens = 0.0
        for series in self._series:
            deals = min(self.deals, series.most_deals)
            likely += deals * series.cost.likely
            worst += deals * series.cost.worst
            prompt_tokens += deals * series.cost.likely * series.cost.prompt_tokens
        models = {entry.name: entry.runs[0].source for each in self._tournaments for entry in each.models}
        longest_reply = max(model.endpoint.settings.max_tokens for model in models.values())
        has_shorter_suite = any(len(each.suite.seeds) < self.deals for each in self._tournaments)
        return (
            f"{listed(list(models))} will play {'up to ' if has_shorter_suite else ''}{self.deals:,} deals against "
            f"the panel{self._in_each_game()}. That will take about {roughly(likely)} requests, or {roughly(worst)} if "
            f"every reply is bad, and never more than {self.budget:,}. Expect roughly {roughly(prompt_tokens)} tokens "
            f"in the prompts, and up to {longest_reply:,} in each reply. Replies that are on disk are not asked for "
            "again."
        )

    def _in_each_game(self) -> str:
        return f" in each of {len(self._tournaments)} games" if len(self._tournaments) > 1 else ""


def llm_flags(llm: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """The `--llm` flags for these settings, in a form that may be published."""
    defaults = vars(LlmSettings())
    flags: list[tuple[str, ...]] = []
    for name, value in vars(LlmSettings.parse(llm, "setting of a language model")).items():
        if value != defaults[name]:
            flags.append(("--llm", f"{name}={json.dumps(_without_text(value))}"))
    return flags


def _without_text(value: Any) -> Any:
    """Hide the text in a request's further fields, since some gateways take a key or a password there."""
    if isinstance(value, Mapping):
        return {name: each if name in _PUBLIC_FIELDS else _without_text(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_text(each) for each in value]
    return "..." if isinstance(value, str) else value


def _series_of(tournament: Tournament) -> list[_Series]:
    suite = tournament.suite
    found = []
    for member in suite.panel:
        # A member that searches would make the estimate slow, so the game's baseline stands in for it.
        opponent = load(baseline_name(suite.game) if member.is_slow else member.source, suite.game)
        cost = deal_cost(opponent, suite.options)
        found += [_Series(tournament, cost, len(suite.seeds_for(entry.runs[0], member))) for entry in tournament.models]
    return found


def _needed(series: Sequence[_Series], deals: int) -> int:
    worst = sum(min(deals, each.most_deals) * each.cost.worst for each in series)
    return max(1, math.ceil(_MARGIN * worst))
