"""Diamond Thief: a dice race in which only the thief knows which spaces are safe."""

from parlour_envs.core.game import Game
from parlour_envs.core.layout import Layout
from parlour_envs.core.table import best_score_wins
from parlour_envs.games.diamondthief.heuristic import choose
from parlour_envs.games.diamondthief.observation import LONGEST_MOVE, View, observe, resample
from parlour_envs.games.diamondthief.presentation import HOST, action_name, briefing, gesture, position, scene
from parlour_envs.games.diamondthief.rules import EVENTS, apply, legal, prospects, start
from parlour_envs.games.diamondthief.table import MOST_PLAYERS, PATHS, SPACES, STOP, Options, Table

DIAMONDTHIEF = Game(
    name="diamondthief",
    title="Diamond Thief",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"path": PATHS, "space": SPACES, "distance": LONGEST_MOVE, "move": 2, "seat": MOST_PLAYERS, "phase": 3},
        skip_axes=("space",),  # the board never changes in a game, and `ahead` says what matters of it
    ),
    actions=STOP + 1,
    row=STOP + 1,
    events=EVENTS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    fair_worlds=False,  # it takes each possible path as equally likely, though a thief has favourites
    standing=best_score_wins,
    horizon=2,
    prospects=prospects,
    heuristic=choose,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
    briefing=briefing,
    host=HOST,
)
