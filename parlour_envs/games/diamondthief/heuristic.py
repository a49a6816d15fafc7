"""Diamond Thief: the thief hurries along any path. A detective presses on if the odds or a rival's lead say so."""

from parlour_envs.core.heuristics import any_legal
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes
from parlour_envs.games.diamondthief.observation import LONGEST_MOVE, View
from parlour_envs.games.diamondthief.table import LONGER, RENDEZVOUS, SHORTER, STOP, THROW_AGAIN


@rule
def worth_of_move(view: View, move: int) -> float:
    """The space reached and the prospects there, times the chance of being allowed to stay."""
    reached = RENDEZVOUS * float(view.spaces[0]) + LONGEST_MOVE * float(view.moves[move])
    return float(view.safe[move]) * (reached + 3 * float(view.onward[move]) + 100 * float(view.wins[move]))


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    if mask[SHORTER] and mask[LONGER]:
        return LONGER if worth_of_move(view, 1) >= worth_of_move(view, 0) else SHORTER
    if not mask[STOP]:
        return any_legal(mask, noise)
    # Stopping only puts off the next throw. It pays while others' verdicts may yet make that throw safer.
    known = 0
    for path in range(len(view.possible)):
        known += view.possible[path] > 0
    hurry = max(float(view.thief_space), float(view.best_rival)) > 0.7
    return THROW_AGAIN if known == 1 or hurry or view.survival > 0.6 else STOP
