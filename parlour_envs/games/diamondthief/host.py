"""Diamond Thief: at the browser table."""

from parlour_envs.core.hosting import Event, Host, Scoring, Wording, earns
from parlour_envs.core.scene import Scene, Token, Viewer
from parlour_envs.games.diamondthief.table import (
    CHOOSING,
    LONGER,
    MOVING,
    PATHS,
    RENDEZVOUS,
    SHORTER,
    STOP,
    THIEF,
    Options,
    Table,
    distance,
    space_of,
)
from parlour_envs.games.diamondthief.words import briefing


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    assert scene.track
    scene.track.targets = {space: f"space:{space}" for space in range(RENDEZVOUS + 1)}


def enact(scene: Scene, event: Event) -> bool:
    """A piece is seen on the unsafe space before it goes back."""
    if event["kind"] == "caught" and scene.track:
        scene.track.pieces[event["seat"]] = event["space"]
    return event["kind"] == "caught"


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    if action < PATHS:
        return f"path:{action}|Path {action}", f"say:Take path {action}"
    if action in (SHORTER, LONGER):
        space = space_of(table, seat) + distance(table, action)
        return (f"space:{space}|Move {distance(table, action)}, to space {space}",)
    return ("say:Stop here" if action == STOP else "say:Throw again",)


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    if table.phase == CHOOSING:
        return (
            "Its safe spaces are lit. Take it, or look at another."
            if picks
            else "You are the thief. Pick a secret path, to see it on the board."
        )
    if table.phase == MOVING:
        return f"You threw {table.low_die} and {table.high_die}. Choose how far to move."
    return "That space is safe. If you throw again, you must move."


def because(table: Table) -> str:
    who = "The thief" if space_of(table, THIEF) == RENDEZVOUS else "A detective"
    return f"{who} was first to the rendezvous, on space {RENDEZVOUS}. The safe path was path {table.path}."


def rules(options: Options) -> str:
    return briefing(options).replace("player_0", "The first player")


HOST = Host(
    line="A dice race along a path that only the thief knows.",
    emblem=(Token("die", "5"), Token("die", "2"), Token("piece")),
    goal="Be first to space 49. Only the thief knows which spaces are safe, and a detective who slips starts again.",
    how="The dice are thrown for you. Click the space to move to. The first seat is the thief, who picks a path first.",
    rules=rules,
    options={
        "board": Wording(
            "Your own board: six lists of safe spaces, at most six apart",
            example=str([list(range(first, RENDEZVOUS, 6)) for first in range(1, PATHS + 1)]),
        )
    },
    dress=dress,
    enact=enact,
    quiet=lambda event: event["kind"] == "again",
    scoring={
        "land": earns("Forward", "distance"),
        "caught": Scoring("Sent back", lambda event, *_: {event["seat"]: event["distance"] - event["space"]}),
    },
    unit=lambda options: "space",
    because=because,
    clicks=clicks,
    prompt=prompt,
)
