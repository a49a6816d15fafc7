"""The settings of a run. Each is declared once here, with its default, its meaning and its limits."""

from dataclasses import dataclass
from typing import Any

from parlour_agents.policies.agent_file import MOST_AFTERSTATE_WORLDS
from parlour_envs.core.options import Checked, option
from parlour_envs.errors import InputError
from parlour_envs.history.event_log import MOST_EVENTS
from parlour_envs.seating.opponent_mix import SELF, OpponentMix
from parlour_train.learners import learner_names

MOST_USEFUL_THREADS = 8
MOST_KEPT = 1 << 22  # The limit on the decisions that are held in memory at once.
_MANY = 10**12
_PPO_ONLY = ("imitate", "ent_coef", "ent_kept", "clip_range")
# The settings that mean nothing to each algorithm. They must keep their defaults.
UNUSED_BY = {
    "ppo": ("noise", "worlds"),
    "dqn": ("noise", "worlds"),
    "td": (*_PPO_ONLY, "buffer_size", "exploration", "past_share", "events", "memory", "reads"),
}


@dataclass(frozen=True)
class Settings(Checked):
    """What `--set`, a config file and the keywords of `train` can change. The names are keys in stored files."""

    algo: str = option("ppo", "The training algorithm.", choices=learner_names())
    steps: int = option(
        2_000_000,
        "How long to train. A step is one decision by the learner. Training runs on to the end of its last rollout.",
        1,
        _MANY,
    )
    seed: int = option(0, "Fixes the deals, the initial weights and every random choice.", 0, 2**32 - 1)
    players: tuple[int, ...] = option(
        (),
        "The numbers of players to train with. For example, [2, 2, 3] makes two thirds of the games two-player. "
        "It is ignored if the option num_players or a lineup fixes the number.",
    )
    opponents: tuple[Any, ...] = option(
        (SELF,), "The agents or lineups to train against. Each game draws one. `self` is the learner's own policy."
    )
    weights: tuple[float, ...] = option(
        (),
        "One weight for each of `opponents`: its share of the learner's episodes. An episode is one learning seat's "
        "part in one game. By default the weights are equal.",
    )
    past_share: float = option(
        0.2, "PPO and DQN: the share of self-play in which the opponents are an earlier copy of the learner.", 0, 1
    )
    reward_scale: float = option(1.0, "Rewards are divided by this number before the learner sees them.", 1e-6, 1e6)
    imitate: int = option(
        0,
        "PPO: before training, learn to copy the heuristic agent for `min(imitate, steps)` decisions. "
        "These decisions do not count as steps.",
        0,
        _MANY,
    )
    from_target: bool = option(
        False,
        "With `exploit`: start from the weights of the exploited agent. If that agent has Parlour's own "
        "network, the default is `true`.",
    )
    search_deals: int | None = option(
        None,
        "With `exploit`: how many deals are used to test a search that the new policy guides, or 0 for no "
        "search. By default it is `eval_deals`, up to 100.",
        0,
        1_000_000,
        int,
    )
    events: int = option(
        0, "The number of recent events that the policy is shown, as well as its observation.", 0, MOST_EVENTS
    )
    memory: bool = option(
        True, "Whether the policy is shown the fields of the observation that remember or infer from earlier moves."
    )
    width: int = option(64, "The width of the network's layers that see the whole table.", 1, 1024)
    reads: tuple[str, ...] = option((), "Extra fields of the observation to give the layers that see the whole table.")
    item_width: int = option(32, "The width of the network's layers that are shared by all cards or ranks.", 1, 1024)
    n_envs: int = option(256, "The number of games that are played side by side.", 1, 100_000)
    n_steps: int = option(
        64, "The policy is updated after every `n_envs` times `n_steps` decisions, which make one rollout.", 1, 100_000
    )
    batch_size: int = option(512, "The number of decisions in a minibatch.", 2, 1_000_000)
    n_epochs: int = option(1, "PPO and TD: the number of passes over each rollout.", 1, 1000)
    learning_rate: float = option(
        0.002, "The learning rate at the start. It falls linearly to a fiftieth of that by the end.", 1e-9, 1
    )
    gamma: float = option(1.0, "The discount from one of a seat's decisions to its next.", 0, 1)
    gae_lambda: float = option(
        0.8, "PPO and TD: the lambda of the returns. A lower value gives less variance and more bias.", 0, 1
    )
    ent_coef: float = option(0.02, "PPO: the weight of the entropy bonus at the start.", 0, 10)
    ent_kept: float = option(0.1, "PPO: the entropy bonus falls linearly to this share of `ent_coef`.", 0, 1)
    clip_range: float = option(0.2, "PPO: how far a probability ratio may move from 1 before it is clipped.", 1e-6, 10)
    buffer_size: int = option(65_536, "DQN: the number of decisions in the replay buffer.", 1000, MOST_KEPT)
    exploration: float = option(
        0.05, "DQN: the chance of a random move. It falls from 1 to this value in the first fifth of the run.", 0, 1
    )
    noise: float = option(
        0.03,
        "TD: the scale of the random noise that is added to each move's Q-value in order to explore, as a share of "
        "`reward_scale`. It falls linearly to a fifth of that by the end.",
        0,
        1000,
    )
    worlds: int = option(
        8,
        "TD: the number of resampled worlds in which each move is tried, if its result cannot be foreseen.",
        1,
        MOST_AFTERSTATE_WORLDS,
    )
    evaluations: int = option(10, "How many times to evaluate the policy as it trains.", 1, 10_000)
    eval_deals: int = option(
        200, "The number of deals in each evaluation. The final evaluation has five times as many.", 2, 1_000_000
    )
    exploitability: str = option(
        "auto",
        "Whether each evaluation also computes the exact exploitability: `always`, `never`, or `auto`, which does so "
        "if the game is small enough for that to be quick.",
        choices=("auto", "always", "never"),
    )
    threads: int | None = option(
        None, f"The number of threads. The default is one for each core, up to {MOST_USEFUL_THREADS}.", 1, 1024, int
    )

    def check(self) -> None:
        OpponentMix(self.opponents, self.weights)  # This refuses bad weights, and lineups of different lengths.
        for name in UNUSED_BY.get(self.algo, ()):
            if getattr(self, name) != getattr(Settings, name):
                raise InputError(f"{name} means nothing to the algorithm {self.algo}, so leave it out.")
        if self.search_deals == 1:
            raise InputError("search_deals must be 0, or else at least 2, since a confidence interval needs two deals.")
        if self.rollout_size > MOST_KEPT:
            raise InputError(f"n_envs times n_steps is {self.rollout_size:,}, and the limit is {MOST_KEPT:,}.")

    @property
    def rollout_size(self) -> int:
        """The number of decisions from one update to the next."""
        return self.n_envs * self.n_steps
