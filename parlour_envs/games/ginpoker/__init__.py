"""Gin Poker: draw and discard towards the best poker hand, then knock."""

import numpy as np

from parlour_envs.core.cards import CARDS, RANKS, SUITS
from parlour_envs.core.game import Game
from parlour_envs.core.layout import Items, Layout
from parlour_envs.games.ginpoker.heuristic import choose
from parlour_envs.games.ginpoker.observation import View, observe, resample
from parlour_envs.games.ginpoker.poker import CATEGORIES
from parlour_envs.games.ginpoker.presentation import HOST, action_name, briefing, gesture, position, scene
from parlour_envs.games.ginpoker.rules import EVENTS, apply, legal, standing, start
from parlour_envs.games.ginpoker.table import DISCARD, KNOCK, MOST_PLAYERS, OUT, Options, Table

GINPOKER = Game(
    name="ginpoker",
    title="Gin Poker",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"card": CARDS, "rank": RANKS, "suit": SUITS, "category": len(CATEGORIES), "phase": 3}
        | {"seat": MOST_PLAYERS, "opponent": MOST_PLAYERS - 1},
        Items(
            ("card",),
            actions=(CARDS * DISCARD, CARDS * KNOCK),
            in_play=("choice",),
            traits=(np.arange(CARDS)[:, None] % RANKS / 12).tolist(),
            along={"rank": np.arange(CARDS) % RANKS, "suit": np.arange(CARDS) // RANKS},
        ),
        skip_axes=("card", "rank"),
    ),
    actions=OUT + 1,
    row=CARDS,
    events=EVENTS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    unseen_stacks=("stock",),
    fair_worlds=False,  # it deals unseen cards at random, though the others have kept their best
    standing=standing,
    heuristic=choose,
    position=position,
    action_name=action_name,
    gesture=gesture,
    synonyms={"stock": "draw", "face-up": "take"},
    scene=scene,
    briefing=briefing,
    host=HOST,
)
