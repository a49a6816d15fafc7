"""The options `events` and `memory`, which change what an agent is shown. They do not change the game."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from parlour_envs.core.game import Game
from parlour_envs.core.options import Checked, option
from parlour_envs.history.event_log import MOST_EVENTS

_MARK = "parlour_mark"  # Users' saved models hold this attribute, so its name and its keys must not change.


@dataclass(frozen=True)
class ObservationOptions(Checked):
    """What to add to a game's observation, or to leave out of it. Every kind of env takes these as keywords."""

    events: int = option(0, "also show the seat's last events, this many", 0, MOST_EVENTS)
    memory: bool = option(True, "fill in the fields of the observation that remember or infer")

    def __post_init__(self) -> None:
        object.__setattr__(self, "events", 0 if self.events is None else self.events)
        super().__post_init__()

    @classmethod
    def split_keywords(cls, game: Game, keywords: Mapping[str, Any]) -> tuple["ObservationOptions", dict[str, Any]]:
        """Split an env's keywords into the observation options and the rest.

        If the game has its own option called `events` or `memory`, that keyword is left for the game.
        """
        names = cls.allowed().keys() - game.options.allowed().keys()
        own = {name: value for name, value in keywords.items() if name in names}
        rest = {name: value for name, value in keywords.items() if name not in names}
        return cls(**own), rest

    def boxes(self, game: Game) -> dict[str, Any]:
        """The space of each array that a seat observes, by its key. The action mask is not included."""
        boxes: dict[str, Any] = {"observation": spaces.Box(game.layout.low, np.ones(game.layout.size, np.float32))}
        if self.events:
            boxes["events"] = spaces.Box(0, np.tile(game.event_layout.highest, (self.events, 1)), dtype=np.int16)
        return boxes

    def space(self, game: Game, shows_forced_moves: bool = False) -> spaces.Space[Any]:
        """The observation space of a single-agent env: a `Dict` if there are events, and otherwise a `Box`.

        stable-baselines3 saves a model's observation space, but not its env. So the space is marked with the two things
        that its shape does not tell: `memory`, and whether the env asks its learner for a move that is forced.
        """
        space = spaces.Dict(self.boxes(game)) if self.events else self.boxes(game)["observation"]
        setattr(space, _MARK, {"version": 1, "memory": self.memory, "shows_forced_moves": shows_forced_moves})
        return space


def mark_of(space: spaces.Space[Any]) -> dict[str, Any]:
    """Return the mark that `ObservationOptions.space` put on a space. It is empty if the space has no mark."""
    return getattr(space, _MARK, {})


DEFAULT_OBSERVATION = ObservationOptions()
