"""Donkey, Pig and Spoons: pass cards until someone has four of a rank, and do not be the last to notice."""

import dataclasses

from parlour_envs.core.cards import RANKS, SUITS
from parlour_envs.core.game import Game
from parlour_envs.core.layout import Items, Layout
from parlour_envs.games.donkey.heuristic import choose
from parlour_envs.games.donkey.observation import View, observe, resample
from parlour_envs.games.donkey.presentation import (
    DONKEY_HOST,
    PIG_HOST,
    SPOONS_HOST,
    action_name,
    briefing,
    gesture,
    position,
    scene,
)
from parlour_envs.games.donkey.rules import EVENTS, apply, legal, standing, start
from parlour_envs.games.donkey.table import (
    CLAIM,
    MOST_PLAYERS,
    REMEMBERED,
    DonkeyOptions,
    PigOptions,
    SpoonsOptions,
    Table,
)

DONKEY = Game(
    name="donkey",
    title="Donkey",
    simultaneous=True,
    options=DonkeyOptions,
    table=Table,
    layout=Layout(
        View,
        {"rank": RANKS, "length": SUITS, "tick": REMEMBERED, "seat": MOST_PLAYERS},
        Items(("rank",), actions=(0,), in_play=("hand",)),
        skip_axes=("rank",),
    ),
    actions=CLAIM + 1,
    row=CLAIM + 1,
    events=EVENTS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    unseen_stacks=("stock",),
    fair_worlds=False,  # it deals the others hands at random, though they have been collecting
    standing=standing,
    heuristic=choose,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
    briefing=briefing,
    host=DONKEY_HOST,
)
PIG = dataclasses.replace(DONKEY, name="pig", title="Pig", options=PigOptions, host=PIG_HOST)
SPOONS = dataclasses.replace(DONKEY, name="spoons", title="Spoons", options=SpoonsOptions, host=SPOONS_HOST)
