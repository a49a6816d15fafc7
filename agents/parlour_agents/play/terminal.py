"""`parlour play`: a game in the terminal."""

import textwrap
from collections.abc import Sequence

from parlour_agents.base import Agent
from parlour_agents.play.sitting import Sitting
from parlour_envs.pictures.text import as_text
from parlour_envs.text.moves import Ambiguous

HELP = "Type a move as you would say it, or just enough of it. `moves` lists them, `hint` asks an agent, `quit` leaves."
_LISTED = 8


def _list_moves(sitting: Sitting, actions: list[int], lead: str, most: int = _LISTED) -> None:
    more = f"; and {len(actions) - most} more (type `moves`)" if len(actions) > most else ""
    print(textwrap.fill(f"{lead} {'; '.join(map(sitting.env.action_name, actions[:most]))}{more}", 100))


def _parse(sitting: Sitting, so_far: str, typed: str) -> list[int]:
    """The answer to `Which one?` may be the rest of the move, or all of it."""
    typed = typed.strip("[]")
    try:
        return sitting.env.parse(sitting.seat or 0, f"[{so_far}{typed}]")
    except ValueError as error:
        if not so_far or isinstance(error, Ambiguous):
            raise
    return _parse(sitting, "", typed)


def _ask(sitting: Sitting, adviser: Agent) -> list[int]:
    """Ask until the answer is one legal move. No actions means that the player has left."""
    moves, so_far = sitting.moves(), ""
    _list_moves(sitting, list(moves), "You may:")
    while True:
        try:
            typed = " ".join(input("> ").lstrip("\ufeff").lower().split())
        except EOFError:
            return []
        if typed in ("quit", "exit"):
            return []
        if typed == "hint":
            likeliest = [
                f"{sitting.env.action_name(action)} ({chance:.0%})" for action, chance in sitting.hint(adviser)
            ]
            print(f"{adviser.name} would: {'; '.join(likeliest[:3])}")
        elif typed in ("moves", "help", "?") or (not typed and len(moves) > 1):
            _list_moves(sitting, list(moves), f"{HELP} You may:", len(moves))
        elif not typed:
            return list(moves)
        else:
            try:
                return _parse(sitting, so_far, typed)
            except Ambiguous as doubt:
                so_far = f"{doubt.said} "
                _list_moves(sitting, doubt.actions, "Which one?")
            except ValueError as refusal:
                so_far = ""
                print(textwrap.fill(str(refusal), 100))


def play_in_terminal(sitting: Sitting, adviser: Agent) -> None:
    print(HELP)
    actions: Sequence[int | None] = [None]
    while True:
        news = [words for action in actions for _, words in sitting.play(action) if words]
        for words in news[:-1]:  # the last is part of the table
            print(f"  {words}")
        print(f"\n{as_text(sitting.scene)}")
        if sitting.over:
            print(f"Your payoff: {sitting.env.rewards[f'player_{sitting.seat}']:+.3g}. The seed was {sitting.seed}.")
            return
        if not (actions := _ask(sitting, adviser)):
            print("\nGoodbye.")
            return
