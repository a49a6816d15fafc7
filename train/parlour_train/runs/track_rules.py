"""The settings that a track gives a run, and those rules of a track that Parlour can check."""

from collections.abc import Mapping
from typing import Any

from parlour_agents.base import RandomAgent
from parlour_agents.formats.documents import read_toml
from parlour_agents.policies.heuristic import HeuristicAgent
from parlour_agents.policies.mixture_agent import as_mixture
from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_agents.tracks.definition import Track
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_envs.utils.files import shipped
from parlour_train.runs.opponent_names import agent_name
from parlour_train.runs.settings import Settings

# These keys of a preset say what a reward means in its game. The others were tuned to follow imitation.
_KEPT_FROM_PRESET = ("shaping", "gamma", "reward_scale")
_STARTS_FROM_NOTHING = "A learner on a track starts from nothing"


def _fixed_settings(track: Track, game: Game) -> dict[str, Any]:
    curve_deals = track.games[game.short_id].curve_deals
    return {"steps": track.steps, "evaluations": track.evaluations, "eval_deals": curve_deals}


def default_settings(track: Track, game: Game) -> dict[str, Any]:
    """Return the values that a run on this track takes, for each setting that it is not given."""
    track.check_game(game)
    return _fixed_settings(track, game) | {"events": track.events, "memory": track.memory, "exploitability": "never"}


def preset_for_track(preset: Mapping[str, Any], algo: Any) -> dict[str, Any]:
    """Return what takes the place of a game's preset on a track."""
    values = {name: preset[name] for name in _KEPT_FROM_PRESET if name in preset}
    name = Settings.allowed()["algo"].check("algo", algo)
    path = shipped("configs") / "tracks" / f"{name}.toml"
    return values | (read_toml(path) if path.is_file() else {})


def check_settings(track: Track, game: Game, settings: Settings) -> None:
    """Refuse settings that break the track's rules."""
    for name, value in _fixed_settings(track, game).items():
        if getattr(settings, name) != value:
            raise InputError(f"The track {track.name} fixes {name}={value:,} in {game.title}, so leave {name} out.")
    track.check_observation(ObservationOptions(settings.events, settings.memory))
    if settings.imitate:
        raise InputError(f"{_STARTS_FROM_NOTHING}, so it cannot imitate the heuristic. Set imitate=0.")
    if settings.from_target:
        raise InputError(f"{_STARTS_FROM_NOTHING}, so it cannot take from_target.")
    if settings.rollout_size > track.steps:
        raise InputError(f"n_envs times n_steps is {settings.rollout_size:,}, which is over the track's budget.")


def check_opponents(opponents: OpponentMix) -> None:
    """For Parlour's own learners, which make their own snapshots, and so need no other agent."""
    for agent in opponents.agents:
        name = agent_name(agent)
        if name.strip().lower() not in ("random", RandomAgent.version):
            raise InputError(f"{_STARTS_FROM_NOTHING}, so it cannot train against {name}. Choose from: self, random.")


def check_player(agent: Any, run_id: str) -> None:
    """For a user's learner: refuse an agent in its games that is known to bring in knowledge from outside the run.

    Any other agent may be a snapshot of the learner, and so is taken on trust.
    """
    mixture = as_mixture(agent)
    for member in mixture.members if mixture else ():
        check_player(member, run_id)
    if getattr(agent, "searches", False):
        raise InputError(f"A learner on a track may not look ahead, so {agent.name} cannot play in its games.")
    training = agent.about.get("training") if isinstance(agent, TrainedAgent) else None
    is_from_another_run = isinstance(training, dict) and training.get("run_id") != run_id
    if isinstance(agent, HeuristicAgent) or is_from_another_run:
        raise InputError(
            f"{_STARTS_FROM_NOTHING}, so {agent.name} cannot play in its games. "
            'Choose from: "self", "random", a snapshot of the learner.'
        )
