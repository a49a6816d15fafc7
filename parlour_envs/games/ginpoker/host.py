"""Gin Poker: at the browser table."""

import dataclasses
from collections.abc import Callable

from parlour_envs.core.cards import CARDS, top
from parlour_envs.core.hosting import Event, Host, Scoring, chip_token, earns, show_cards, take_card
from parlour_envs.core.packs import STANDARD, card_words
from parlour_envs.core.scene import Pile, Scene, Token, Viewer, plural
from parlour_envs.games.ginpoker.table import DECLARING, DRAW, DRAWING, IN, OUT, TAKE, Table


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    for seat, place in enumerate(scene.seats):
        place.tokens = [chip_token(table.scores[seat]), *(Token("badge", note) for note in place.notes[1:])]
        place.notes = []
    pot = plural(round(table.pot, 2), "chip")
    scene.tokens = [Token("chip", f"pot {round(table.pot, 2):g}", f"the pot holds {pot}")] * bool(table.pot)
    scene.note = f"Deal {table.deal + 1} of {table.deals}"


def enact(scene: Scene, event: Event) -> None:
    if event["kind"] == "discard":
        take_card(scene, event["seat"], event["card"])
        scene.centre[1] = dataclasses.replace(scene.centre[1], cards=[event["card"], *scene.centre[1].cards])
    elif event["kind"] == "showdown":  # the score sheet says where the chips go
        scene.tokens = ()
        for place in scene.seats:
            place.tokens = place.tokens[1:]
    elif event["kind"] == "show":
        show_cards(scene, event["seat"], sorted(event["cards"], key=lambda name: STANDARD.names.index(name) % 13))
        scene.seats[event["seat"]].notes = [event["hand"]]
    elif event["kind"] == "kitty":
        scene.centre[2] = Pile(f"kitty: {event['hand']}", event["cards"])


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    if action == TAKE:
        return (f"pile:take|Take the {card_words(STANDARD.names[top(table.discards)])}",)
    words = {DRAW: "pile:draw|Draw from the stock", IN: "say:In: play for the pot", OUT: "say:Out: sit this deal out"}
    if action in words:
        return (words[action],)
    name = STANDARD.names[action % CARDS]
    return f"card:{name}", "say:Discard it, and knock" if action >= CARDS else f"say:Discard the {card_words(name)}"


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    if table.phase == DECLARING:
        return (
            f"In or Out? If you are In and lose, you pay {plural(round(min(table.pot, table.max_match), 2), 'chip')}."
        )
    if table.phase == DRAWING:
        return "This is your last turn. " * bool(table.knocker >= 0) + "Take the face-up card, or draw an unseen one."
    if picks and table.knocker < 0:
        return "If you knock, the others have one more turn, and then hands are shown."
    return "Pick a card to discard."


def why_not(table: Table, seat: int, card: str) -> str:
    if table.phase == DECLARING:
        return "First say whether you are In or Out."
    return "Draw first, and then discard." if table.phase == DRAWING else "Discard a card from your own hand."


def because(table: Table) -> str:
    return f"Whoever is up by most chips wins, and that is {round(table.scores[: table.players].max(), 2):+g}."


def to_all(heading: str, amount: Callable[[Event], float]) -> Scoring:
    return Scoring(heading, lambda event, _, after: dict.fromkeys(range(after.players), amount(event)))


HOST = Host(
    line="Draw and discard towards the best poker hand, and knock before the others get there.",
    emblem=("KS", "KH", "AD", Token("chip")),
    goal="Win chips, by holding the best poker hand when hands are shown.",
    how="Take the face-up card or draw from the stock. Then pick a card to discard, and knock if you like your hand.",
    options={
        "deals": "Deals (one, or ten with Guts)",
        "guts": "Guts: say In or Out, and losers match the pot",
        "kitty": "Kitty: an unseen hand plays too",
        "high_low": "High-low: the worst hand takes half",
        "max_rounds": "Turns each before hands are shown anyway",
        "max_match": "The most that a loser pays in Guts",
    },
    dress=dress,
    enact=enact,
    dealing="deal",
    scoring={
        "deal": to_all("Antes", lambda event: -1),
        "win": earns("Won", "chips"),
        "walkover": earns("Won", "chips"),
        "match": earns("Paid", "chips", -1),
        "refund": to_all("Handed back", lambda event: event["chips"]),
    },
    unit=lambda options: "chip",
    because=because,
    clicks=clicks,
    prompt=prompt,
    why_not=why_not,
)
