"""Slap Jack and Snap: cards are turned one by one. Claim on a glimpse, or wait to be sure."""

import dataclasses

from parlour_envs.core.cards import RANKS
from parlour_envs.core.game import Game
from parlour_envs.core.layout import Layout
from parlour_envs.games.slapjack.heuristic import choose
from parlour_envs.games.slapjack.observation import View, observe, resample
from parlour_envs.games.slapjack.presentation import (
    SLAPJACK_HOST,
    SNAP_HOST,
    action_name,
    briefing,
    gesture,
    position,
    scene,
)
from parlour_envs.games.slapjack.rules import EVENTS, apply, legal, standing, start
from parlour_envs.games.slapjack.table import MOST_PLAYERS, MOST_TICKS, SlapJackOptions, SnapOptions, Table

SLAPJACK = Game(
    name="slapjack",
    title="Slap Jack",
    simultaneous=True,
    options=SlapJackOptions,
    table=Table,
    layout=Layout(View, {"rank": RANKS, "tick": MOST_TICKS, "seat": MOST_PLAYERS}),
    actions=2,
    row=2,
    events=EVENTS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=standing,
    heuristic=choose,
    position=position,
    action_name=action_name,
    gesture=gesture,
    synonyms={"claim": "slap"},
    scene=scene,
    briefing=briefing,
    host=SLAPJACK_HOST,
)
SNAP = dataclasses.replace(
    SLAPJACK, name="snap", title="Snap", options=SnapOptions, host=SNAP_HOST, synonyms={"claim": "snap"}
)
