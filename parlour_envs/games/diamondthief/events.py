"""Diamond Thief: what can happen, and how it is told."""

from typing import Any

from parlour_envs.core.events import Events

EVENTS = Events()
START = EVENTS.add("start", "{seat:is} the thief, and every piece starts on space 0", seat="seat")
PATH = EVENTS.add("path", "{seat:chooses} a path in secret[: path {path}]", secret="path", seat="seat", path=range(6))
_THROW: dict[str, Any] = {"seat": "seat", "low": "number", "high": "number"}
THROW = EVENTS.add("throw", "{seat:throws} {low} and {high}", **_THROW)
STUCK = EVENTS.add("stuck", "{seat:throws} {low} and {high}, and cannot move", **_THROW)
_MOVE: dict[str, Any] = {"seat": "seat", "distance": "number", "space": "number"}
LAND = EVENTS.add("land", "{seat:moves} {distance} to space {space}, which is safe", **_MOVE)
CAUGHT = EVENTS.add(
    "caught", "{seat:moves} {distance} to space {space}, which is unsafe, and {seat:~goes} back to the start", **_MOVE
)
AGAIN = EVENTS.add("again", "{seat:chooses} to throw again", seat="seat")
STOP = EVENTS.add("stop", "{seat:stops}", seat="seat")
ARRIVE = EVENTS.add("arrive", "{seat:is} first to the rendezvous", seat="seat")
