"""Tuxedo: capture cards from the centre by their sums, with a Rook pack."""

import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.layout import Items, Layout
from parlour_envs.core.packs import ROOK
from parlour_envs.core.table import best_score_wins
from parlour_envs.games.tuxedo.afterstate import AFTERSTATE
from parlour_envs.games.tuxedo.heuristic import choose
from parlour_envs.games.tuxedo.observation import View, observe, resample
from parlour_envs.games.tuxedo.presentation import HOST, action_name, briefing, gesture, position, scene
from parlour_envs.games.tuxedo.rules import EVENTS, apply, legal, prospects, start
from parlour_envs.games.tuxedo.table import (
    BUILD,
    CALL_ORANGE,
    CAPTURE,
    CARDS,
    LAY,
    MOST_PLAYERS,
    PICK,
    VALUES,
    Options,
    Table,
)
from parlour_envs.games.tuxedo.whole_moves import read_move, whole_moves

TUXEDO = Game(
    name="tuxedo",
    title="Tuxedo",
    options=Options,
    table=Table,
    pack=ROOK,
    layout=Layout(
        View,
        {"card": CARDS, "value": VALUES, "seat": MOST_PLAYERS, "opponent": MOST_PLAYERS - 1, "phase": 4},
        Items(
            ("card",),
            actions=tuple(CARDS * row for row in (CAPTURE, BUILD, LAY, PICK)),
            in_play=("worth",),
            traits=np.tile(np.eye(VALUES), (4, 1)).tolist(),
            along={"value": np.arange(CARDS) % VALUES},
        ),
        skip_axes=("card", "value"),
    ),
    actions=CALL_ORANGE + 1,
    row=CARDS,
    events=EVENTS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    unseen_stacks=("stock",),
    standing=best_score_wins,
    horizon=10,
    prospects=prospects,
    afterstate=AFTERSTATE,
    heuristic=choose,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
    briefing=briefing,
    host=HOST,
    whole_moves=whole_moves,
    read_move=read_move,
)
