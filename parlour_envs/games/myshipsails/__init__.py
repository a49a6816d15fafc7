"""My Ship Sails: everyone passes a card left at once, until someone holds seven of a suit."""

from parlour_envs.core.cards import CARDS, SUITS
from parlour_envs.core.game import Game
from parlour_envs.core.layout import Items, Layout
from parlour_envs.games.myshipsails.heuristic import choose
from parlour_envs.games.myshipsails.observation import View, observe, resample
from parlour_envs.games.myshipsails.presentation import HOST, action_name, briefing, gesture, position, scene
from parlour_envs.games.myshipsails.rules import EVENTS, apply, legal, standing, start
from parlour_envs.games.myshipsails.table import Options, Table

MYSHIPSAILS = Game(
    name="myshipsails",
    title="My Ship Sails",
    simultaneous=True,
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"card": CARDS, "suit": SUITS},
        Items(("suit",), actions=(0,), in_play=("suits",)),
        skip_axes=("card", "suit"),
    ),
    actions=SUITS,
    row=SUITS,
    events=EVENTS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    fair_worlds=False,  # it deals the others hands at random, though they have been collecting
    standing=standing,
    heuristic=choose,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
    briefing=briefing,
    host=HOST,
)
