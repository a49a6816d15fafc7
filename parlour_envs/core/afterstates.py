"""An optional view of the position after a move, for agents that look one move ahead."""

from collections.abc import Callable
from dataclasses import dataclass

from parlour_envs.core.layout import Layout


@dataclass(frozen=True, eq=False, kw_only=True)
class AfterstateView:
    """What `--algo td` judges a position by. Pass it to `Game` as `afterstate`.

    An *afterstate* is the position that a seat's move leaves. Without this view, a learner sees the afterstate as the
    seat's ordinary observation, which was made for choosing an action.

    Attributes:
        layout: The fields of the view. Its `items`, if it has any, have no `actions`.
        observe: `observe(table, seat, view)` writes the view of a seat that has just moved. Like the game's own
            `observe`, it is compiled, and must use only what the seat knows.
        is_foreseeable: `is_foreseeable(table)` returns True if the seat that is to move can tell exactly what each of
            its moves will pay and show. Its moves are then tried in one world, and not in several. It is compiled too.
    """

    layout: Layout
    observe: Callable[..., None]
    is_foreseeable: Callable[..., bool] | None = None
