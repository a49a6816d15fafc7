"""`parlour play`: a game in the terminal."""

import textwrap
from collections.abc import Sequence

from parlour_agents.base import Agent
from parlour_agents.play.table_game import TableGame
from parlour_envs.pictures.plain_text import as_text
from parlour_envs.text.moves import Ambiguous

HELP = "Type a move as you would say it, or just enough of it. `moves` lists them, `hint` asks an agent, `quit` leaves."
_LISTED = 8


def _list_moves(table_game: TableGame, actions: list[int], lead: str, most: int = _LISTED) -> None:
    more = f"; and {len(actions) - most} more (type `moves`)" if len(actions) > most else ""
    print(textwrap.fill(f"{lead} {'; '.join(map(table_game.env.action_name, actions[:most]))}{more}", 100))


def _parse(table_game: TableGame, so_far: str, typed: str) -> list[int]:
    """The answer to `Which one?` may be the rest of the move, or all of it."""
    typed = typed.strip("[]")
    try:
        return table_game.env.parse(table_game.seat or 0, f"[{so_far}{typed}]")
    except ValueError as error:
        if not so_far or isinstance(error, Ambiguous):
            raise
    return _parse(table_game, "", typed)


def _ask(table_game: TableGame, adviser: Agent) -> list[int]:
    """Ask until the answer is one legal move. No actions means that the player has left."""
    moves, so_far = table_game.moves(), ""
    _list_moves(table_game, list(moves), "You may:")
    while True:
        try:
            typed = " ".join(input("> ").lstrip("\ufeff").lower().split())
        except EOFError:
            return []
        if typed in ("quit", "exit"):
            return []
        if typed == "hint":
            likeliest = [
                f"{table_game.env.action_name(action)} ({chance:.0%})" for action, chance in table_game.hint(adviser)
            ]
            print(f"{adviser.name} would: {'; '.join(likeliest[:3])}")
        elif typed in ("moves", "help", "?") or (not typed and len(moves) > 1):
            _list_moves(table_game, list(moves), f"{HELP} You may:", len(moves))
        elif not typed:
            return list(moves)
        else:
            try:
                return _parse(table_game, so_far, typed)
            except Ambiguous as doubt:
                so_far = f"{doubt.said} "
                _list_moves(table_game, doubt.actions, "Which one?")
            except ValueError as refusal:
                so_far = ""
                print(textwrap.fill(str(refusal), 100))


def play_in_terminal(table_game: TableGame, adviser: Agent) -> None:
    print(HELP)
    actions: Sequence[int | None] = [None]
    while True:
        news = [words for action in actions for _, words in table_game.play(action) if words]
        for words in news[:-1]:  # the last is part of the table
            print(f"  {words}")
        print(f"\n{as_text(table_game.scene)}")
        if table_game.over:
            payoff = table_game.env.rewards[f"player_{table_game.seat}"]
            print(f"Your payoff: {payoff:+.3g}. The seed was {table_game.seed}.")
            return
        if not (actions := _ask(table_game, adviser)):
            print("\nGoodbye.")
            return
