"""The results of `review` and `review_games`, and their forms as text and JSON."""

import itertools
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.evaluation.statistics import Estimate, estimate
from parlour_agents.formats.tables import as_plain, wrap_paragraph
from parlour_envs.core.game import Game
from parlour_envs.core.scene import player, plural

REVIEW_FORMAT = 1
_MOST_LISTED = 10


@dataclass(frozen=True)
class ReviewedMove:
    """The verdict on one move. A move of several steps, such as a capture in Tuxedo, counts as one.

    Attributes:
        step: The index of the move's first action in the replay's `actions`.
        actions: The seat's actions in this move.
        name: The move in words.
        best_actions: The actions of the best move that was found, which may be the same move. In a game without
            `fair_worlds`, this is the move that the reference is likeliest to make.
        best_name: That move in words.
        cost: How much more payoff the best move gives, with its 95% confidence interval. It is None in a game without
            `fair_worlds`.
        is_mistake: Whether the cost is at least three standard errors above zero.
        probability: The probability that the reference would have made the same move.
    """

    step: int
    actions: tuple[int, ...]
    name: str
    best_actions: tuple[int, ...]
    best_name: str
    cost: Estimate | None
    is_mistake: bool
    probability: float

    @property
    def action(self) -> int:
        """The first action of the move that was made."""
        return self.actions[0]

    @property
    def best(self) -> int:
        """The first action of the best move."""
        return self.best_actions[0]

    @property
    def loss(self) -> float | None:
        """The mean of `cost`. It is measured in new worlds after the best move is chosen, so it can be negative."""
        return None if self.cost is None else self.cost.mean

    def as_json(self) -> dict[str, Any]:
        """Return the verdict as data that `json.dumps` takes."""
        cost = self.cost and self.cost._asdict()
        return asdict(self) | {"action": self.action, "best": self.best, "loss": self.loss, "cost": cost}


class ExpectedPayoff(NamedTuple):
    """A seat's expected payoff after `step` steps of a game."""

    step: int
    payoff: float


class Swing(NamedTuple):
    """A change in a seat's expected payoff, which came from the steps `before.step` to `after.step - 1`."""

    before: ExpectedPayoff
    after: ExpectedPayoff

    @property
    def change(self) -> float:
        return self.after.payoff - self.before.payoff


def largest_swings(expected: list[ExpectedPayoff], count: int) -> list[Swing]:
    """Return the largest changes from one point to the next, in the order of the game."""
    swings = [Swing(*pair) for pair in itertools.pairwise(expected) if pair[0].payoff != pair[1].payoff]
    return sorted(sorted(swings, key=lambda swing: -abs(swing.change))[:count])


@dataclass(frozen=True)
class Review:
    """The result of `review`. Print it to see a table of the moves.

    Attributes:
        game: The game.
        seat: The seat whose moves were judged.
        reference: The name of the agent that played on after each move.
        moves: A verdict on each move in which the seat had a choice.
        expected: The seat's expected payoff before each of those moves, and then its payoff at the end.
    """

    game: Game
    seat: int
    reference: str
    moves: list[ReviewedMove]
    expected: list[ExpectedPayoff]

    @property
    def mistakes(self) -> list[ReviewedMove]:
        """The moves whose cost is clear of the noise, costliest first."""
        return sorted((move for move in self.moves if move.is_mistake), key=lambda move: -(move.loss or 0))

    def as_json(self) -> dict[str, Any]:
        """Return the review as data that `json.dumps` takes."""
        return {
            "format": REVIEW_FORMAT,
            "game": self.game.id,
            "seat": self.seat,
            "reference": self.reference,
            "moves": [move.as_json() for move in self.moves],
            "expected": [point._asdict() for point in self.expected],
        }

    def __str__(self) -> str:
        heading = f"{self.game.title}: {player(self.seat)} had a choice in {plural(len(self.moves), 'move')}"
        if not self.moves:
            return f"{heading}."
        if self.game.fair_worlds:
            heading += f", and made {plural(len(self.mistakes), 'clear mistake')}"
            rows = [["step", "move made", "best move found", "cost", ""]]
        else:
            rows = [["step", "move made", f"what {self.reference} would play", "its chance of the move made"]]
        for move in self.moves:
            differs = move.best_actions != move.actions
            row = [str(move.step), move.name, move.best_name if differs else "the same"]
            if self.game.fair_worlds:
                rows.append([*row, str(move.cost) if differs else "", "mistake" if move.is_mistake else ""])
            else:
                rows.append([*row, f"{move.probability:.0%}"])
        return "\n\n".join([f"{heading}.", as_plain(rows), _legend(self.game, self.reference)])


def _legend(game: Game, reference: str) -> str:
    if not game.fair_worlds:
        return wrap_paragraph(
            f"There are no costs, because in {game.title} the players' earlier choices make some hidden cards far more "
            "likely than others. A cost that ignored this could have the wrong sign."
        )
    return wrap_paragraph(
        f"A move's cost is how much more payoff the best move would give, if {reference} then played every seat. It is "
        "judged only from what the seat knew. Ranges in brackets are 95% confidence intervals, and a move is called a "
        "mistake only if its cost is well clear of that noise."
    )


@dataclass(frozen=True)
class ReviewSummary:
    """The result of `review_games`. Print it to see the mean cost of a move, and the costliest mistakes.

    Attributes:
        reviews: One review for each seat and game.
        names: The name of the replay of each review.
        seeds: The seed of each of those replays. Games with one seed share a deal, so they count as one sample.
    """

    reviews: list[Review]
    names: list[str]
    seeds: list[str]

    @property
    def mean_loss(self) -> Estimate | None:
        """The mean cost of a move, with its 95% interval over the deals.

        It is None if the game gives no costs, or if fewer than two deals had a move.
        """
        return self._mean_over_moves("loss") if self.reviews[0].game.fair_worlds else None

    @property
    def agreement(self) -> Estimate | None:
        """The mean probability that the reference would make the same move. It is None with fewer than two deals."""
        mean = self._mean_over_moves("probability")
        return mean and mean.within(0, 1)

    @property
    def mistakes(self) -> list[tuple[str, int, ReviewedMove]]:
        """Every mistake, costliest first, with the name of its replay and its seat."""
        found = [
            (name, each.seat, move)
            for name, each in zip(self.names, self.reviews, strict=True)
            for move in each.mistakes
        ]
        return sorted(found, key=lambda mistake: -(mistake[2].loss or 0))

    def _mean_over_moves(self, attribute: str) -> Estimate | None:
        by_deal: dict[str, list[float]] = {}
        for seed, each in zip(self.seeds, self.reviews, strict=True):
            by_deal.setdefault(seed, []).extend(getattr(move, attribute) for move in each.moves)
        totals, counts = np.array([(sum(values), len(values)) for values in by_deal.values()]).T
        if np.count_nonzero(counts) < 2:
            return None
        # This is a ratio of two means over the deals, and these are its terms to the first order.
        mean = totals.sum() / counts.sum()
        return estimate((mean + (totals - mean * counts) / counts.mean())[:, None])

    def as_json(self) -> dict[str, Any]:
        """Return the summary and every review as data that `json.dumps` takes."""
        return {
            "format": REVIEW_FORMAT,
            "mean_loss": self.mean_loss and self.mean_loss._asdict(),
            "agreement": self.agreement and self.agreement._asdict(),
            "reviews": [{"replay": name} | each.as_json() for name, each in zip(self.names, self.reviews, strict=True)],
        }

    def __str__(self) -> str:
        game = self.reviews[0].game
        reference = self.reviews[0].reference
        moves = sum(len(each.moves) for each in self.reviews)
        sentences = [f"{game.title}: {plural(moves, 'move')} in {plural(len(set(self.names)), 'game')}."]
        if self.mean_loss:
            mean, low, high = self.mean_loss
            sentences.append(f"A move cost {mean:.4f} on average ({low:.4f} to {high:.4f}).")
        if self.agreement:
            sentences.append(f"The chance that {reference} would make the same move was {self.agreement.as_percent()}.")
        mistakes = self.mistakes
        if game.fair_worlds:
            sentences.append(f"The review found {plural(len(mistakes), 'clear mistake')}.")
        if not mistakes:
            return "\n\n".join([wrap_paragraph(" ".join(sentences)), _legend(game, reference)])
        rows = [["replay", "seat", "step", "move made", "best move found", "cost"]]
        for name, seat, move in mistakes[:_MOST_LISTED]:
            rows.append([name, str(seat), str(move.step), move.name, move.best_name, str(move.cost)])
        sentences.append("These cost the most:")
        return "\n\n".join([wrap_paragraph(" ".join(sentences)), as_plain(rows), _legend(game, reference)])
