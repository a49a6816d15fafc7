"""The default events, for a game that declares none: each seat's own moves, and its view whenever the view changes."""

from parlour_envs.core.events import ENGINE_KINDS, Detail, Events, Kind

MOVE, SEE = range(len(ENGINE_KINDS), len(ENGINE_KINDS) + 2)  # These are the indices of the two kinds.


def default_events(actions: int, rows: int, size: int) -> Events:
    """Return the default events for a game with this many `actions`, `rows` of actions, and observation `size`.

    A `see` event holds a seat, the seat's rows of legal actions, and every number of the seat's observation.
    """
    events = Events()
    events.add("move", "{seat:chooses} action {action}", private=True, seat="seat", action=range(min(actions, 32_000)))
    legal = (Detail(f"legal_{row}", "actions") for row in range(rows))
    seen = (Detail(f"seen_{place}", "fraction", bounds=range(-100, 101)) for place in range(size))
    details = (Detail("seat", "seat"), *legal, *seen)
    events.kinds.append(Kind("see", "{seat:sees}", details, SEE, private=True))
    return events
