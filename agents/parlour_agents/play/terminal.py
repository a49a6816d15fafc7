"""`parlour play`: a game in the terminal."""

from collections.abc import Sequence

from parlour_agents.base import Agent
from parlour_agents.formats.tables import wrap_paragraph
from parlour_agents.play.table_game import TableGame
from parlour_envs.errors import InputError
from parlour_envs.pictures.plain_text import as_text
from parlour_envs.text.moves import Ambiguous

HELP = (
    "Type a move in words. You can shorten it, as long as only one move matches.\n"
    "Type `moves` to list your legal moves, `hint` to ask an agent for advice, or `quit` to leave."
)
_MOST_LISTED = 8


def play_in_terminal(table_game: TableGame, adviser: Agent) -> None:
    """Play until the game ends or the person leaves. `adviser` is the agent that gives hints."""
    print(HELP)
    actions: Sequence[int | None] = [None]  # At first, the agents play up to the person's first move.
    while actions:
        news = [words for action in actions for _, words in table_game.play(action) if words]
        for words in news[:-1]:  # The last item is printed as part of the table.
            print(f"  {words}")
        print(f"\n{as_text(table_game.scene)}")
        if table_game.over:
            payoff = table_game.env.rewards[f"player_{table_game.seat}"]
            print(f"Your payoff: {payoff:+.3g}. To play this deal again, add --seed {table_game.seed}")
            return
        actions = _ask(table_game, adviser)
    print("\nGoodbye.")


def _ask(table_game: TableGame, adviser: Agent) -> list[int]:
    """Ask until the answer is one legal move, and return that move's actions. No actions means that the person left."""
    moves = list(table_game.moves())
    so_far = ""  # the start of a move, if the last answer fitted several
    _list_moves(table_game, moves, "You may:")
    while True:
        try:
            line = input("> ").lstrip("\ufeff")  # Input that is piped on Windows may start with a byte order mark.
        except EOFError:
            return []
        typed = " ".join(line.lower().split())
        if typed in ("quit", "exit"):
            return []
        if not typed and len(moves) == 1:
            return moves
        if typed == "hint":
            _print_hint(table_game, adviser)
        elif typed in ("moves", "help", "?", ""):
            print(HELP)
            _list_moves(table_game, moves, "You may:", len(moves))
        else:
            try:
                return _parse(table_game, so_far, typed)
            except Ambiguous as error:
                so_far = f"{error.said} "
                _list_moves(table_game, error.actions, "Which one?")
            except InputError as error:
                so_far = ""
                print(wrap_paragraph(str(error)))


def _parse(table_game: TableGame, so_far: str, typed: str) -> list[int]:
    """The answer to "Which one?" may be the rest of the move, or the whole move."""
    typed = typed.strip("[]")
    try:
        return table_game.env.parse(table_game.seat or 0, f"[{so_far}{typed}]")
    except InputError as error:
        if not so_far or isinstance(error, Ambiguous):
            raise
    return _parse(table_game, "", typed)


def _list_moves(table_game: TableGame, actions: list[int], lead: str, most: int = _MOST_LISTED) -> None:
    names = "; ".join(map(table_game.env.action_name, actions[:most]))
    more = f"; and {len(actions) - most} more (type `moves`)" if len(actions) > most else ""
    print(wrap_paragraph(f"{lead} {names}{more}"))


def _print_hint(table_game: TableGame, adviser: Agent) -> None:
    likeliest = table_game.hint(adviser)[:3]
    moves = [f"{table_game.env.action_name(action)} ({chance:.0%})" for action, chance in likeliest]
    print(f"{adviser.name} would: {'; '.join(moves)}")
