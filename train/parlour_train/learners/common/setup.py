"""Makes what a learner starts from: its device, its network and the process that plays its games."""

from typing import Any

import torch
from torch import nn

from parlour_agents.base import Agent
from parlour_agents.loading import load
from parlour_agents.planning.td_agent import TDAgent
from parlour_agents.policies.network_inputs import default_summary_fields, parse_summary_fields
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_envs.errors import InputError
from parlour_envs.seating.opponent_mix import SELF, OpponentMix
from parlour_envs.utils.threads import current_pool
from parlour_train.models.flat_inputs import flatten_inputs
from parlour_train.models.network import Network
from parlour_train.models.trained_network import make_network
from parlour_train.rollouts.collector import Collector
from parlour_train.rollouts.play_process import PlayProcess
from parlour_train.runs.config import OUR_NETWORKS, Config, policy_name
from parlour_train.runs.run import Run

# The size of the sample of play that sets the scale of the network's inputs.
_SAMPLE_GAMES = 64
_SAMPLE_DECISIONS = 6144


def pick_device(name: str) -> torch.device:
    """Return the device with this name. `auto` is a GPU if there is one."""
    available = []
    if torch.cuda.is_available():
        available.append("cuda")
    if torch.backends.mps.is_available():
        available.append("mps")
    available.append("cpu")
    if name == "auto":
        return torch.device(available[0])
    kind, colon, index = name.partition(":")
    is_valid_index = not colon or (index.isdecimal() and int(index) < torch.cuda.device_count())
    if kind not in available or not is_valid_index:
        raise InputError(f"The device {name!r} is not available here. Choose from: auto, {', '.join(available)}.")
    return torch.device(name)


def new_play_process(device: torch.device) -> PlayProcess:
    """On a GPU the games stay in this process, since a second process would need its own memory on the GPU."""
    return PlayProcess(is_wanted=current_pool().threads > 1 and device.type == "cpu")


def new_network(run: Run) -> nn.Module:
    """Make the run's network, with random weights. It reads the same fields as any weights that it will be given."""
    config = run.config
    if run.is_resumed:
        reads = parse_summary_fields(run.game, run.notes.get("reads"))
    elif isinstance(run.starting_agent, NeuralAgent):
        reads = run.starting_agent.summary_fields
    else:
        reads = config.reads
    run.notes["reads"] = list(reads)
    return make_network(config, reads)


def initialize_network(run: Run, network: nn.Module, seed: int) -> None:
    """In a new run of Parlour's own network, scale its inputs to a sample of play, and copy any starting agent."""
    if run.is_resumed or not isinstance(network, Network):
        return
    config = run.config
    games = Collector(run.game, config.mix, OpponentMix(SELF), _SAMPLE_GAMES, seed, 1, config.observation_options)
    sample = games.collect(load(config.stand_in, run.game), _SAMPLE_DECISIONS)
    if config.track is not None:  # The sample is experience of the game, so a track charges for it.
        run.steps += _SAMPLE_DECISIONS
    network.fit_inputs(torch.as_tensor(flatten_inputs(sample.observations, sample.events)))
    if isinstance(run.starting_agent, NeuralAgent):
        network.start_from(run.starting_agent)


def width_settings(agent: NeuralAgent | TDAgent) -> dict[str, Any]:
    """Return the settings that give a network the same widths as this agent's."""
    settings = {"width": agent.weights["table_in"].shape[1]}
    item_width = agent.weights["item_in"].shape[1]
    if item_width:  # It is 0 in a game that has no cards or ranks to share layers across.
        settings["item_width"] = item_width
    return settings


def network_settings(config: Config, agent: Agent, greedy: bool) -> dict[str, Any]:
    """Return the settings that make a network of the same shape as this agent's, for a warm start.

    `greedy` says whether the learner's outputs are Q-values, and not logits.

    Raises:
        InputError: If the weights of the agent cannot be copied into the network that the config trains.
    """
    algo = config.settings.algo
    if isinstance(agent, TDAgent):
        raise InputError(f"It looks ahead, and has no policy for {algo} to copy. Use --algo td.")
    if not isinstance(agent, NeuralAgent):
        raise InputError(f"It does not have the weights of Parlour's default network, which {algo} needs.")
    if agent.greedy != greedy:
        outputs, other_algo = ("Q-values", "dqn") if agent.greedy else ("a policy's logits", "ppo")
        raise InputError(f"Its outputs are {outputs}, which {algo} does not learn. Use --algo {other_algo}.")
    if config.policy not in OUR_NETWORKS:
        raise InputError(f"Its weights do not fit the policy {policy_name(config.policy)}. Leave policy out.")
    settings = width_settings(agent)
    # The config of a best response may name other fields than its target reads, and the target's have always won.
    if config.reads != agent.summary_fields and not config.settings.from_target:
        usual = default_summary_fields(config.game)
        settings["reads"] = [name for name in agent.summary_fields if name not in usual]
    return settings | agent.observation_options.as_json()


def gentle_settings(config: Config) -> dict[str, Any]:
    """A trained network is good already, so it skips imitation, and learns more slowly than a new network."""
    return {"imitate": 0, "learning_rate": 0.0005}
