"""`parlour play`: a game in the terminal."""

import textwrap

from parlour_agents.base import Agent
from parlour_agents.play.sitting import Sitting
from parlour_agents.play.typed import meanings
from parlour_envs.core.options import brief
from parlour_envs.pictures.text import as_text

HELP = "Type a move as you would say it, or just enough of it. `moves` lists them, `hint` asks an agent, `quit` leaves."
_LISTED = 8


def _list_moves(sitting: Sitting, actions: list[int], lead: str, most: int = _LISTED) -> None:
    more = f"; and {len(actions) - most} more (type `moves`)" if len(actions) > most else ""
    print(textwrap.fill(f"{lead} {'; '.join(map(sitting.env.action_name, actions[:most]))}{more}", 100))


def _ask(sitting: Sitting, adviser: Agent) -> int | None:
    """Ask until the answer is one legal move. None means that the player has left."""
    moves, so_far, table = sitting.moves(), "", (sitting.env, sitting.env.agent_selection)
    _list_moves(sitting, list(moves), "You may:")
    while True:
        try:
            typed = " ".join(input("> ").lstrip("\ufeff").lower().split())
        except EOFError:
            return None
        if typed in ("quit", "exit"):
            return None
        if typed == "hint":
            likeliest = [
                f"{sitting.env.action_name(action)} ({chance:.0%})" for action, chance in sitting.hint(adviser)
            ]
            print(f"{adviser.name} would: {'; '.join(likeliest[:3])}")
        elif typed in ("moves", "help", "?") or (not typed and len(moves) > 1):
            _list_moves(sitting, list(moves), f"{HELP} You may:", len(moves))
        else:
            exact = [action for action in moves if not typed or sitting.env.action_name(action).lower() == typed]
            longer = meanings(f"{so_far} {typed}", *table) if so_far else []
            fits, so_far = exact or longer or meanings(typed, *table), f"{so_far} {typed}" if longer else typed
            if len(fits) == 1:
                return fits[0]
            if fits:
                _list_moves(sitting, fits, "Which one?")
            else:
                so_far = ""
                _list_moves(sitting, list(moves), f"{brief(typed)} is not a legal move. You may:")


def play_in_terminal(sitting: Sitting, adviser: Agent) -> None:
    print(HELP)
    action = None
    while True:
        news = [words for _, words in sitting.play(action) if words]
        for words in news[:-1]:  # the last is part of the table
            print(f"  {words}")
        print(f"\n{as_text(sitting.scene)}")
        if sitting.over:
            print(f"Your payoff: {sitting.env.rewards[f'player_{sitting.seat}']:+.3g}. The seed was {sitting.seed}.")
            return
        if (action := _ask(sitting, adviser)) is None:
            print("\nGoodbye.")
            return
