"""Diamond Club: follow suit or climb into the next, and take the pile when you cannot."""

from parlour_envs.core.cards import CARDS, RANKS, SUITS
from parlour_envs.core.game import Game
from parlour_envs.core.layout import Items, Layout
from parlour_envs.core.table import best_score_wins
from parlour_envs.games.diamondclub.heuristic import choose
from parlour_envs.games.diamondclub.observation import View, observe, resample
from parlour_envs.games.diamondclub.presentation import HOST, action_name, briefing, gesture, position, scene
from parlour_envs.games.diamondclub.rules import EVENTS, apply, legal, start
from parlour_envs.games.diamondclub.table import GO_OUT, MOST_PLAYERS, Options, Table

# What a network is told about each card: its rank from 0 to 1, and then a flag for each suit.
_CARD_TRAITS = [[card % RANKS / 12, *(card // RANKS == suit for suit in range(SUITS))] for card in range(CARDS)]

DIAMONDCLUB = Game(
    name="diamondclub",
    title="Diamond Club",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"card": CARDS, "suit": SUITS, "seat": MOST_PLAYERS, "opponent": MOST_PLAYERS - 1},
        Items(
            ("card",),
            actions=(0,),
            in_play=("hand",),
            traits=_CARD_TRAITS,
            along={"suit": [card // RANKS for card in range(CARDS)]},
        ),
        skip_axes=("card",),
    ),
    actions=GO_OUT + 1,
    row=GO_OUT + 1,
    events=EVENTS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=best_score_wins,
    heuristic=choose,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
    briefing=briefing,
    host=HOST,
)
