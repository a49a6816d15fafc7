"""Authors: ask for exact cards, and deduce who holds the rest."""

import numpy as np

from parlour_envs.core.cards import CARDS, RANKS
from parlour_envs.core.game import Game
from parlour_envs.core.layout import Items, Layout
from parlour_envs.games.authors.heuristic import choose
from parlour_envs.games.authors.observation import View, observe, resample
from parlour_envs.games.authors.presentation import HOST, action_name, briefing, gesture, position, scene
from parlour_envs.games.authors.rules import EVENTS, apply, legal, standing, start
from parlour_envs.games.authors.table import MOST_PLAYERS, Options, Table

AUTHORS = Game(
    name="authors",
    title="Authors",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"card": CARDS, "rank": RANKS, "opponent": MOST_PLAYERS - 1},
        Items(
            ("opponent", "card"),
            actions=(0,),
            in_play=("wanted", "may_hold"),
            along={"rank": np.arange(CARDS * (MOST_PLAYERS - 1)) % RANKS},
        ),
        skip_axes=("card", "rank"),
    ),
    actions=CARDS * (MOST_PLAYERS - 1),
    row=CARDS,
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
    scene=scene,
    briefing=briefing,
    host=HOST,
)
