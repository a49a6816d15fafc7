"""Whist, as an example of a game that is played in partnerships."""

from pathlib import Path

from parlour_envs import core

from . import heuristic, observation, presentation, rules

FOLDER = Path(__file__).parent

WHIST = core.Game(
    name="whist",
    options=rules.Options,
    table=rules.Table,
    teams=rules.TEAMS,
    layout=observation.LAYOUT,
    actions=core.CARDS,
    events=rules.EVENTS,
    start=rules.start,
    legal=rules.legal,
    apply=rules.apply,
    standing=rules.standing,
    observe=observation.observe,
    resample=observation.resample,
    heuristic=heuristic.heuristic,
    action_name=presentation.action_name,
    gesture=presentation.gesture,
    briefing=presentation.briefing,
    scene=presentation.scene,
    host=presentation.HOST,
    preset=FOLDER / "preset.toml",
    suite=FOLDER / "suite.toml",
    page=FOLDER / "rules.md",
)
