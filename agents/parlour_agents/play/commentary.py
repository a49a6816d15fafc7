"""What a replay page says about a game: its big moments, and a review's verdicts."""

from collections.abc import Sequence
from typing import NamedTuple

from parlour_agents.judging.review_results import ExpectedPayoff, Review, ReviewedMove, Swing, largest_swings
from parlour_agents.play.frames import Json, move_in_words
from parlour_envs.core.scene import Viewer
from parlour_envs.envs.table_env import TableEnv

MOST_MOMENTS = 4
NOTABLE_PROBABILITY = 0.1  # Without costs, a move is marked if the reference was less likely than this to make it.
_LEAST_SWING = 0.1  # This is a share of the largest swing. A smaller swing is no big moment, and may be only noise.
_LINES_IN_A_LABEL = 2


class _Line(NamedTuple):
    """A line of the log, as a possible cause of a swing.

    Attributes:
        frame: The index of the line's frame.
        step: The step in which it happened.
        text: The line.
        points: How far it moved the scores in the direction of the swing.
        is_own: Whether it tells of the seat whose payoff swung, or of a partner.
    """

    frame: int
    step: int
    text: str
    points: float
    is_own: bool


def big_moments(env: TableEnv, seat: int, expected: list[ExpectedPayoff], frames: Sequence[Json]) -> list[Json]:
    """The largest swings in a seat's expected payoff, each with the lines of these frames that best explain it."""
    swings = largest_swings(expected, MOST_MOMENTS)
    largest = max((abs(swing.change) for swing in swings), default=0)
    closing_steps = {frame["step"] for frame in frames if frame["sheet"]}
    moments = []
    for swing in swings:
        if abs(swing.change) < _LEAST_SWING * largest:
            continue
        lines = _lines_during(swing, env, seat, frames)
        causes = _causes(swing, lines, closing_steps)
        is_last = swing.after.step == frames[-1]["step"] and frames[-1]["sheet"]
        if is_last and lines and lines[-1] not in causes:
            causes = [causes[0], lines[-1]]  # The last line gives the result.
        after_swing = max(index for index, frame in enumerate(frames) if frame["step"] == swing.after.step)
        moments.append(
            {
                "first": swing.before.step + 1,
                "last": swing.after.step,
                "change": swing.change,
                "text": " ".join(line.text for line in causes),
                "frame": causes[0].frame if causes else after_swing,
            }
        )
    return moments


def _lines_during(swing: Swing, env: TableEnv, seat: int, frames: Sequence[Json]) -> list[_Line]:
    team = next(team for team in env.game.teams_for(env.options) if seat in team)
    direction = float(env._tables[0].score_sign) * (1 if swing.change > 0 else -1)
    weight_of_others = -1 if env.game.zero_sum else 0
    lines = []
    for index, frame in enumerate(frames):
        if not swing.before.step < frame["step"] <= swing.after.step:
            continue
        for line in frame["lines"]:
            own = [amount for each, amount in line["gains"].items() if each in team]
            others = [amount for each, amount in line["gains"].items() if each not in team]
            points = direction * (sum(own) + weight_of_others * sum(others))
            lines.append(_Line(index, frame["step"], line["text"], points, line["seat"] in team))
    return lines


def _causes(swing: Swing, lines: list[_Line], closing_steps: set[int]) -> list[_Line]:
    """Choose the lines that scored most in the swing's direction. If none scored, choose a move and what came of it."""
    scoring = [line for line in lines if line.points > 0]
    # Points that are counted when a deal closes were often foreseen, so points that were won in play come first.
    in_play = [line for line in scoring if line.step not in closing_steps]
    largest = sorted(in_play or scoring, key=lambda line: -line.points)
    if largest:
        return largest[:_LINES_IN_A_LABEL]
    own = [line for line in lines if line.is_own]
    if not own:
        return lines[:_LINES_IN_A_LABEL]
    # The seat's move is followed by the latest news, such as a new hand. A fall may also come from another's move.
    move = own[0]
    news = [line for line in lines if swing.change < 0 or line.is_own or line.step == move.step][-1]
    return [move] if news is move else [move, news]


def verdicts(review: Review, viewer: Viewer) -> list[Json]:
    """Each reviewed move, in the words of one view, as the data that `page/verdicts.js` shows."""
    return [
        {
            "step": move.step,
            "length": len(move.actions),
            "made": move_in_words(move.name, review.game, viewer),
            "best": move_in_words(move.best_name, review.game, viewer) if move.best_actions != move.actions else None,
            "cost": move.cost and {"mean": f"{move.cost.mean:+.3f}", "interval": move.cost.span()},
            "probability": move.probability,
            "isMarked": _is_marked(move),
        }
        for move in review.moves
    ]


def _is_marked(move: ReviewedMove) -> bool:
    if move.cost is not None:
        return bool(move.is_mistake)
    return move.best_actions != move.actions and move.probability < NOTABLE_PROBABILITY
