"""Donkey, Pig and Spoons: at the browser table."""

import dataclasses

from parlour_envs.core.cards import RANKS, has, size
from parlour_envs.core.hosting import Event, Host, earns
from parlour_envs.core.machine import count
from parlour_envs.core.packs import RANK_LETTERS, card_words
from parlour_envs.core.scene import Scene, Token, Viewer, plural
from parlour_envs.games.donkey.rules import longest_run, may_pass
from parlour_envs.games.donkey.table import CLAIM, PIG_RULES, SPOONS_RULES, WATCH, Table, still_in
from parlour_envs.games.donkey.words import hand_names

WORDS = ("DONKEY", "PIG", "SPOON")  # by `table.rules`
CLAIMS = ("Claim", "Touch your nose", "Take a spoon")
_SUSPECTS = "someone may have claimed!"


def letters(table: Table, seat: int) -> list[Token]:
    """The word is shared out among the lives, if it has enough letters."""
    word, lives, lost = WORDS[table.rules], int(table.losses), int(-table.scores[seat])
    meaning = f"{lost} of {plural(lives, 'deal')} lost"
    if lives > len(word):
        return [Token("letter", f"{lost} of {lives} lost", meaning, not lost)]
    parts = [word[len(word) * life // lives : len(word) * (life + 1) // lives] for life in range(lives)]
    return [Token("letter", part, meaning, life >= lost) for life, part in enumerate(parts)] * (lives > 1)


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    for seat, place in enumerate(scene.seats):
        notes = [_SUSPECTS if note == "CUE" else note for note in place.notes[1:]]
        holds_spoon = bool(table.rules == SPOONS_RULES and "claimed" in notes)
        place.tokens = letters(table, seat) + [Token("spoon", meaning="a spoon")] * holds_spoon
        place.tokens += [Token("badge", _SUSPECTS)] * (_SUSPECTS in notes)
        place.notes = [note for note in notes if note != _SUSPECTS]
        for hand in place.piles:
            hand.picks = "card" if seat == viewer else ""
    if table.rules == SPOONS_RULES:  # a spoon that another has taken is not missed until the deal ends
        taken = count(table.claimed) if viewer is None else has(table.claimed, viewer)
        scene.tokens = [Token("spoon", meaning="a spoon")] * max(0, int(count(still_in(table)) - 1 - taken))
    scene.note = f"Deal {table.deal + 1}"


def enact(scene: Scene, event: Event) -> None:
    if event["kind"] == "claims":
        spoons, scene.tokens = [Token("spoon", meaning="a spoon")] * (len(scene.centre) > 0), ()
        for seat, place in enumerate(scene.seats):
            place.tokens = [each for each in place.tokens if each.shape == "letter"] + spoons * (seat in event["seats"])
            if seat in event["seats"]:
                place.notes = ["claimed, with four of a rank" if seat in event["sets"] else "claimed"]
    elif event["kind"] == "lose":
        place = scene.seats[event["seat"]]
        marks = [each for each in place.tokens if each.shape == "letter"]
        place.tokens = [dataclasses.replace(each, faint=life >= event["losses"]) for life, each in enumerate(marks)]
        if len(marks) == 1:
            place.tokens = [Token("letter", f"{event['losses']} of {event['limit']} lost")]


def passed_card(table: Table, seat: int, rank: int) -> str:
    """Of a rank, it is the lowest suit that goes."""
    return next(name for name in hand_names(table, seat) if name[0] == RANK_LETTERS[rank])


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    if action < RANKS:
        return (f"card:{passed_card(table, seat, action)}",)
    if action == CLAIM:
        has_set = longest_run(table.hands[seat]) >= 4
        return (f"say:{CLAIMS[table.rules]}" + (": you have four!" if has_set else ", if another has claimed"),)
    return ("say:Watch, and pass a random card" if may_pass(table, seat) else "say:Watch, and wait for a card",)


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    if longest_run(table.hands[seat]) >= 4:
        return "You have four of a rank, so you can claim."
    if table.cues[seat] & 1:
        return "Someone may have claimed. Claim too, or watch to make sure."
    return "Click a card to pass it left." if may_pass(table, seat) else "A card has yet to reach you."


def why_not(table: Table, seat: int, name: str) -> str:
    if size(table.hands[seat]) and not may_pass(table, seat):
        return "You pass only when you hold five cards."
    first = card_words(passed_card(table, seat, RANK_LETTERS.index(name[0])))
    return f"Suits do not matter, and of that rank the {first} goes first."


def because(table: Table) -> str:
    if table.rules == SPOONS_RULES:
        return "The last one in wins."
    return f"The first to lose {plural(table.losses, 'deal')} is the {'pig' if table.rules == PIG_RULES else 'donkey'}."


_OPTIONS = {
    "losses": "Lost deals that lose the game",
    "max_ticks": "Passes before a deal is thrown in",
    "notice_passing": "Your chance of noticing a claim while you pass (0 to 1)",
    "notice_watching": "Your chance of noticing a claim while you watch (0 to 1)",
    "false_alarm": "Your chance of a false alarm (0 to 1)",
}
DONKEY_HOST = Host(
    line="Pass cards until someone has four of a rank, and do not be the last to notice.",
    emblem=("AC", "AD", "AH", *(Token("letter", letter) for letter in "DON")),
    goal="Do not be the last to claim. Claim when you hold four of a rank, or when someone else has claimed.",
    how="Click a card to pass it. You cannot see the others claim, but you are told when you suspect it. Watching "
    "makes you far likelier to notice, but passes a random card of yours.",
    options=_OPTIONS,
    lengths={"Short: two lost deals": {"losses": 2}, "Full: D-O-N-K-E-Y": {"losses": 6}},
    dress=dress,
    enact=enact,
    quiet=lambda event: event["kind"] == "late" or (event["kind"] == "watch" and not event["card"]),
    dealing="deal",
    scoring={"lose": earns("Lost", times=-1)},
    unit=lambda options: "life",
    because=because,
    clicks=clicks,
    prompt=prompt,
    why_not=why_not,
    idle=WATCH,
)
PIG_HOST = dataclasses.replace(
    DONKEY_HOST,
    line="Donkey with a finger on the nose: you always have one eye on your right-hand neighbour.",
    emblem=("JC", "JD", "JH", *(Token("letter", letter) for letter in "PIG")),
    lengths={"Short: P-I-G": {"losses": 3}, "Full: ten lost deals": {"losses": 10}},
)
SPOONS_HOST = dataclasses.replace(
    DONKEY_HOST,
    line="There is one spoon too few, and whoever is left without one is out.",
    emblem=("9C", "9D", "9H", Token("spoon"), Token("spoon")),
    goal="Be the last one in. Take a spoon when you hold four of a rank, or when someone else has taken one.",
    options=_OPTIONS | {"losses": "Lost deals that put a player out", "packs": "Packs of cards"},
    lengths={},
)
