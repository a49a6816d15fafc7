"""Diamond Club: at the browser table."""

from parlour_envs.core.cards import RANKS, has, size, top
from parlour_envs.core.hosting import Event, Host, earns, take_card
from parlour_envs.core.packs import RANK_WORDS, STANDARD, SUIT_WORDS
from parlour_envs.core.scene import Scene, Viewer, plural
from parlour_envs.games.diamondclub.table import GO_OUT, NEXT_SUIT, Table


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    scene.note = "Suits climb: diamonds, clubs, hearts, spades"


def enact(scene: Scene, event: Event) -> bool:
    """A card is seen on the pile before anyone takes it."""
    if event["kind"] == "play":
        take_card(scene, event["seat"], event["card"])
        scene.centre[0].cards = [*scene.centre[0].cards, event["card"]]
    return event["kind"] == "out"


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    return ("say:Go out, and take the pile" if action == GO_OUT else f"card:{STANDARD.names[action]}",)


def answers(table: Table) -> str:
    suit, rank = divmod(int(top(table.pile)), RANKS)
    higher = f", or a {SUIT_WORDS[NEXT_SUIT[suit]][:-1]} above the {RANK_WORDS[rank]}"
    return f"any {SUIT_WORDS[suit][:-1]}" + higher * (rank < RANKS - 1)


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    if size(table.pile):
        return f"Play a card: {answers(table)}."
    return "Lead any card." if table.played else "Lead the two of diamonds."


def why_not(table: Table, seat: int, name: str) -> str:
    card = STANDARD.names.index(name)
    if not has(table.hands[seat], card):
        return "Play a card from your own hand."
    if not size(table.pile):
        return "The two of diamonds must be led."
    suit = int(top(table.pile)) // RANKS
    if card // RANKS == NEXT_SUIT[suit] and card % RANKS > top(table.pile) % RANKS:
        return f"You hold a {SUIT_WORDS[suit][:-1]}, so you must follow suit."
    return f"That cannot follow. It takes {answers(table)}."


def because(table: Table) -> str:
    scores = table.scores[: table.players]
    which, best = ("lowest", scores.min()) if table.low_wins else ("highest", scores.max())
    return f"The {which} score wins, and that is {plural(best, 'point')}."


HOST = Host(
    line="Follow or climb the suits, and get stuck at just the right moment.",
    emblem=("2D", "5C", "9H", "KS"),
    goal="Take the pile when it is rich in diamonds. You take it by running out of cards that can follow.",
    how="Click a bright card to play it. When none can follow, you go out and take the pile.",
    options={
        "may_go_out": "You must follow suit, and may go out if you cannot",
        "low_wins": "The lowest score wins",
        "ranks": "Ranks in the pack",
    },
    dress=dress,
    enact=enact,
    scoring={"out": earns("The pile", "points"), "last": earns("Last one in", "points")},
    because=because,
    is_out=lambda table, seat: bool(has(table.out, seat)),
    clicks=clicks,
    prompt=prompt,
    why_not=why_not,
)
