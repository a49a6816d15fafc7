"""Make the table from which a game starts: its options, its pack and any stacked deck."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.cards import CARDS
from parlour_envs.core.options import ON_ILLEGAL, BaseOptions, brief, unknown
from parlour_envs.core.teams import team_sets
from parlour_envs.errors import InputError

if TYPE_CHECKING:
    from parlour_envs.core.game import Game

# The engine writes these fields of `BaseTable`, so a game cannot use their names for an option or a field of its own.
ENGINE_FIELDS = (
    "status", "players", "legal", "steps", "rng", "rewards_score", "seed", "redeals", "offenders", "worst_payoff",
    "payoffs",
)  # fmt: skip


def blank_table(game: "Game", options: BaseOptions, deck: Sequence[str] | None) -> NDArray[Any]:
    """Do the work of `Game.blank`."""
    tables = np.zeros(1, game.dtype)
    computed = options.table_fields()
    defaults = {"dealer": options.num_players - 1, "packs": 1, "score_sign": 1}
    for name, value in (defaults | _engine_values(game, options)).items():
        tables[name] = value
    for name in options.allowed():
        if name in game.stored and name not in ("max_cycles", "on_illegal", *computed):
            _copy_option(tables, name, getattr(options, name), game.title)
    for name, value in computed.items():
        if name not in game.stored:
            raise InputError(f"The `table_fields` of {game.title} is wrong. {unknown('field', name, game.stored)}")
        tables[name] = value

    pack = int(tables["pack"][0])
    packs = int(tables["packs"][0])
    if packs not in (1, 2):
        raise InputError(
            f"{game.title} asks for {packs} packs, but a game can use only 1 or 2, because a stack holds at most 127 "
            "cards. If `packs` means something else in your game, give it another name."
        )
    if deck is not None:
        cards = _deck_numbers(game, deck, pack, packs)
        if len(cards) >= game.table.STACK:
            raise InputError(f"The deck has {len(cards)} cards, and the stock holds {game.table.STACK - 1}.")
        tables["stock"][0, : len(cards) + 1] = [len(cards), *reversed(cards)]
    return tables


def _engine_values(game: "Game", options: BaseOptions) -> dict[str, Any]:
    by_score = options.reward == "score"
    values = {
        "players": options.num_players,
        "pack": _cards_in_use(game, options),
        "max_cycles": options.max_cycles or options.step_limit(),
        "on_illegal": ON_ILLEGAL.index(options.on_illegal),
        "rewards_score": by_score,
        "worst_payoff": -options.score_span() if by_score else options.worst_payoff(),
    }
    if game.teams is None:
        return values
    return values | {"team_of_seat": team_sets(game.teams_for(options), game.table.SEATS)}


def _cards_in_use(game: "Game", options: BaseOptions) -> int:
    named = len(game.pack.names)
    cards = int(options.pack())
    # `BaseOptions.pack` gives 52 cards whatever the pack, so only a card beyond those shows a mistake.
    if cards > 0 and cards.bit_length() > max(named, CARDS):
        raise InputError(
            f"The `pack` method of {game.title}'s options includes card {cards.bit_length() - 1}, but the game's Pack "
            f"names only the cards 0 to {named - 1}. Give the game a Pack with a name for every card."
        )
    return cards & ((1 << named) - 1)


def _copy_option(tables: NDArray[Any], name: str, value: Any, title: str) -> None:
    """Copy an option to the field of the same name, unless NumPy would change the value to make it fit."""
    try:
        tables[name] = value
        fits = bool(np.allclose(tables[name], value, rtol=1e-6, atol=0))
    except (TypeError, ValueError, OverflowError):
        fits = False
    if not fits:
        raise InputError(
            f"{title} cannot copy the option {name}={brief(value)} to the table's field of that name, which holds "
            f"{tables[name].dtype}. Change the field's type, or compute its value in `table_fields`."
        )


def _deck_numbers(game: "Game", deck: Any, pack: int, packs: int) -> list[int]:
    """Check a stacked deck against the cards in use, and return the number of each of its cards."""
    if isinstance(deck, str | bytes) or not isinstance(deck, Sequence | np.ndarray):
        raise InputError(f"The deck must be a list of card names, top card first, not {brief(deck)}.")
    cards: list[int] = []
    for name in deck:
        card = game.pack.number(name)
        if card is None or not (pack >> card) & 1:
            names = " ".join(game.pack.named(pack)) or "no cards"
            raise InputError(f"{brief(name)} is not in this game's pack, which holds {names}.")
        if cards.count(card) == packs:
            raise InputError(f"The deck has one {game.pack.names[card]} too many: this game has {packs}.")
        cards.append(card)
    return cards
