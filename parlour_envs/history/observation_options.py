"""What an agent is shown besides the rules' own observation. These are not rules, and change no game."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from parlour_envs.core.game import Game
from parlour_envs.core.options import Checked, option
from parlour_envs.history.event_log import MOST_EVENTS


@dataclass(frozen=True)
class ObservationOptions(Checked):
    events: int = option(0, "also show the seat's last events, this many", 0, MOST_EVENTS)
    memory: bool = option(True, "fill in the fields of the observation that remember or infer")

    def __post_init__(self) -> None:
        object.__setattr__(self, "events", 0 if self.events is None else self.events)
        super().__post_init__()

    @classmethod
    def apart(cls, game: Game, keywords: Mapping[str, Any]) -> tuple["ObservationOptions", dict[str, Any]]:
        """The senses among these keywords, and the rest. A game's own option of the same name wins."""
        own = {name: keywords[name] for name in cls.allowed() if name in keywords.keys() - game.options.allowed()}
        return cls(**own), {name: value for name, value in keywords.items() if name not in own}

    def boxes(self, game: Game) -> dict[str, Any]:
        found: dict[str, Any] = {"observation": spaces.Box(game.layout.low, np.ones(game.layout.size, np.float32))}
        if self.events:
            found["events"] = spaces.Box(0, np.tile(game.event_layout.highest, (self.events, 1)), dtype=np.int16)
        return found

    def space(self, game: Game) -> spaces.Space[Any]:
        """Of an env for one seat, whose observation is a dict only if it has events."""
        return spaces.Dict(self.boxes(game)) if self.events else self.boxes(game)["observation"]


DEFAULT_OBSERVATION = ObservationOptions()
