"""Go Fish: ask for ranks, and collect books of four."""

from parlour_envs.core.cards import RANKS
from parlour_envs.core.game import Game
from parlour_envs.core.layout import Items, Layout
from parlour_envs.games.gofish.heuristic import choose
from parlour_envs.games.gofish.observation import View, observe, resample
from parlour_envs.games.gofish.presentation import HOST, action_name, briefing, gesture, position, scene
from parlour_envs.games.gofish.rules import EVENTS, apply, legal, standing, start
from parlour_envs.games.gofish.table import ENDINGS, MOST_PLAYERS, Options, Table

GOFISH = Game(
    name="gofish",
    title="Go Fish",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"rank": RANKS, "seat": MOST_PLAYERS, "opponent": MOST_PLAYERS - 1, "ending": len(ENDINGS)},
        Items(("opponent", "rank"), actions=(0,), in_play=("hand", "cards")),
        skip_axes=("rank",),
    ),
    actions=52,
    row=52,
    events=EVENTS,
    suits_matter=False,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    unseen_stacks=("stock",),
    standing=standing,
    heuristic=choose,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
    briefing=briefing,
    host=HOST,
)
