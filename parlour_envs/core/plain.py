"""The events of a game that tells none: each seat's own moves, and what it sees whenever that changes."""

from parlour_envs.core.events import ENGINE_KINDS, Detail, Events, Kind

MOVE, SEE = range(len(ENGINE_KINDS), len(ENGINE_KINDS) + 2)  # their numbers


def plain_events(actions: int, rows: int, size: int) -> Events:
    """A `see` holds its seat, that seat's rows of legal actions, and each number of its observation."""
    events = Events()
    events.add("move", "{seat:chooses} action {action}", private=True, seat="seat", action=range(min(actions, 32_000)))
    legal = (Detail(f"legal_{row}", "actions") for row in range(rows))
    seen = (Detail(f"seen_{place}", "fraction", bounds=range(-100, 101)) for place in range(size))
    details = (Detail("seat", "seat"), *legal, *seen)
    events.kinds.append(Kind("see", "{seat:sees}", details, SEE, private=True))
    return events
