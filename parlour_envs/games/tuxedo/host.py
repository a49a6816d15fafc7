"""Tuxedo: at the browser table."""

from parlour_envs.core.cards import has
from parlour_envs.core.hosting import Event, Host, earns, take_card
from parlour_envs.core.machine import count
from parlour_envs.core.packs import ROOK, card_words, members
from parlour_envs.core.scene import Pile, Scene, Token, Viewer, plural
from parlour_envs.games.tuxedo.piles import value, worth_of
from parlour_envs.games.tuxedo.table import BUILDING, CALLING, CAPTURING, CARDS, FINISH, PICK, SAY, Options, Table
from parlour_envs.games.tuxedo.words import LISTING, briefing


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    for seat, place in enumerate(scene.seats):
        taken = int(count(table.captured[seat]))
        place.notes = [plural(table.scores[seat], "point")]
        place.tokens = [Token("book", str(taken), f"{plural(taken, 'card')} captured")] * (taken > 0)
    scene.note = f"Deal {table.deal + 1} of {table.deals}" if table.deals else scene.note.rstrip(".")


def enact(scene: Scene, event: Event) -> bool:
    """A capturing card is first laid beside what it takes."""
    if event["kind"] in ("capture", "lay"):
        take_card(scene, event["seat"], event["card"])
        scene.centre.append(Pile("captures" if event["kind"] == "capture" else "", [event["card"]]))
    if event["kind"] == "left_over":
        for place in scene.seats:  # the score sheet has the new totals
            place.notes, place.tokens = [], ()
        scene.centre[1:] = [pile for pile in scene.centre[1:] if set(pile.cards) <= set(event["cards"])]
    return event["kind"] == "capture"


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    row, card = divmod(action, CARDS)
    if row == SAY and table.phase == CALLING:
        return ("say:Keep silent" if action == FINISH else "say:Call orange, for 10 points",)
    if row == SAY:
        return ("say:Finish the capture",)
    clicked, words = f"card:{ROOK.names[card]}", card_words(ROOK.names[card])
    if row == PICK:
        return (clicked,)
    return clicked, "say:" + (f"Capture with {words}", f"Build with {words}", f"Lay {words} down")[row]


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    if table.phase == CALLING:
        return "That capture made an orange. Whoever calls it first scores it."
    if table.phase == BUILDING:
        return f"Pick the pile to build on with your {card_words(ROOK.names[table.playing])}."
    if table.phase != CAPTURING:
        return f"What will you do with the {card_words(picks[0][5:])}?" if picks else "Pick a card of yours to play."
    worth, words = int(value(table.playing)), card_words(ROOK.names[table.playing])
    if not table.picked:
        return f"Pick what your {words} captures: piles that add up to {worth}."
    picked = [int(worth_of(table, top)) for top in members(table.picked)]
    running = " + ".join(map(str, picked)) + f" = {sum(picked)}" * (len(picked) > 1)
    if table.need:
        return f"Picked: {running}. Pick {table.need} more, to make up a group of {worth}."
    return f"Picked: {running}. Pick another group of {worth}, or finish."


def why_not(table: Table, seat: int, name: str) -> str:
    card, words = ROOK.names.index(name), card_words(name)
    if table.phase == CALLING:
        return "First say whether you call the orange."
    if table.phase not in (BUILDING, CAPTURING):
        if has(table.hands[seat], card):
            return f"The {words} cannot capture or build, and you may not lay down while another card can capture."
        return "First pick a card from your own hand."
    if has(table.hands[seat], card) or has(table.picked, card):
        return "To choose again, take this move back."
    if table.phase == BUILDING:
        return f"That would make {worth_of(table, card) + value(table.playing)}, and you hold no card to capture it."
    if has(table.builds, card):
        return f"A build is taken alone, by a card of its own worth: {worth_of(table, card)}."
    return f"The {words} is in no group that makes {table.need or value(table.playing)}."


def because(table: Table) -> str:
    best = plural(table.scores.max(), "point")
    if table.scores.max() >= table.target:
        return f"The highest total wins once it reaches {table.target}, and that is {best}."
    return f"That was the last deal, and the highest total is {best}."


def rules(options: Options) -> str:
    return briefing(options).replace(f"{LISTING}. ", "")


HOST = Host(
    line="Capture cards that add up to your own, for fives, oranges and sweeps.",
    emblem=("R4", "Y5", "G9"),
    goal="Score the most points, by capturing cards from the centre.",
    how="Pick a card in your hand, and say whether it captures, builds or is laid down. Then pick the piles that it "
    "takes. Until a capture is finished, you can take it back.",
    rules=rules,
    options={
        "target": "Points to win",
        "deals": "Stop after this many deals",
        "free_lay": "You may lay down even when you could capture",
        "orange_counts_played": "The card that you play counts towards an orange",
        "call_orange": "An orange must be called",
    },
    lengths={"Short: one deal": {"deals": 1}, "Full: first to the target": {"deals": None}},
    dress=dress,
    enact=enact,
    quiet=lambda event: event["kind"] in ("begin", "pick", "total"),
    dealing="deal",
    scoring={
        "five": earns("Fives", "points"),
        "orange": earns("Oranges", "points"),
        "sweep": earns("Sweeps", "points"),
        "most_cards": earns("Most cards", "points"),
    },
    because=because,
    clicks=clicks,
    prompt=prompt,
    why_not=why_not,
    unfinished=lambda table: table.phase in (CAPTURING, BUILDING),
)
