"""A run's settings, each declared once with its default, meaning and limits."""

from dataclasses import dataclass
from typing import Any

from parlour_envs.core.options import Checked, option
from parlour_envs.history.event_log import MOST_EVENTS
from parlour_envs.seating.opponent_mix import as_shares
from parlour_envs.errors import InputError

SELF = "self"
MOST_USEFUL_THREADS = 8
_MANY = 10**12
MOST_KEPT = 1 << 22  # decisions held in memory at once


@dataclass(frozen=True)
class Settings(Checked):
    algo: str = option("ppo", "the learner", choices=("ppo", "dqn"))
    steps: int = option(2_000_000, "decisions by the learner, rounded up to whole rollouts", 1, _MANY)
    seed: int = option(0, "fixes the deals, the first weights and every choice", 0, 2**32 - 1)
    players: tuple[int, ...] = option((), "player counts to mix, each as often as it is listed")
    opponents: tuple[Any, ...] = option((SELF,), "`self` or any agents, each as often as it is listed")
    weights: tuple[float, ...] = option((), "how often each of `opponents` is drawn, if not equally")
    past_share: float = option(0.2, "the share of self-play against past snapshots", 0, 1)
    reward_scale: float = option(1.0, "rewards are divided by this", 1e-6, 1e6)
    imitate: int = option(0, "first copy this many of the heuristic's decisions", 0, _MANY)
    from_target: bool = option(False, "exploit: start from the target's own weights, as is usual where it has ours")
    search_deals: int | None = option(
        None, "exploit: deals on which search is tried too, or 0; by default eval_deals, up to 100", 0, 1_000_000, int
    )
    events: int = option(0, "the policy also reads its seat's last events, this many", 0, MOST_EVENTS)
    memory: bool = option(True, "the policy is shown the fields that remember or infer")
    width: int = option(64, "the width of the layers that see the whole table", 1, 1024)
    reads: tuple[str, ...] = option((), "more fields of the observation, for the layers that see the whole table")
    item_width: int = option(32, "the width of the layers shared across cards or ranks", 1, 1024)
    n_envs: int = option(256, "games played at once", 1, 100_000)
    n_steps: int = option(64, "decisions between updates, over n_envs", 1, 100_000)
    batch_size: int = option(512, "decisions in a minibatch", 2, 1_000_000)
    n_epochs: int = option(1, "PPO: passes over each rollout", 1, 1000)
    learning_rate: float = option(0.002, "at the start; it falls linearly to a fiftieth", 1e-9, 1)
    gamma: float = option(1.0, "the discount", 0, 1)
    gae_lambda: float = option(0.8, "PPO: the bias and variance of advantages", 0, 1)
    ent_coef: float = option(0.02, "PPO: the entropy bonus at the start", 0, 10)
    ent_kept: float = option(0.1, "PPO: the bonus falls linearly to this share of that", 0, 1)
    clip_range: float = option(0.2, "PPO: the clipping", 1e-6, 10)
    buffer_size: int = option(65_536, "DQN: decisions kept for replay", 1000, MOST_KEPT)
    exploration: float = option(0.05, "DQN: the chance of a random move, once the first fifth is over", 0, 1)
    evaluations: int = option(10, "how often to measure progress", 1, 10_000)
    eval_deals: int = option(200, "deals in each measurement; the final one has five times as many", 2, 1_000_000)
    exploitability: str = option(
        "auto", "when to measure it with progress: auto is where that is quick", choices=("auto", "always", "never")
    )
    threads: int | None = option(None, f"by default one for each core, up to {MOST_USEFUL_THREADS}", 1, 1024, int)

    def check(self) -> None:
        if self.weights and len(self.weights) != len(self.opponents):
            raise InputError(f"There are {len(self.opponents)} opponents, but {len(self.weights)} weights.")
        as_shares(self.opponents, self.weights)
        if self.search_deals == 1:
            raise InputError("search_deals must be 0, or at least 2 for an interval.")
        rollout = self.n_envs * self.n_steps
        if rollout > MOST_KEPT:
            raise InputError(f"n_envs times n_steps is {rollout:,}, and the limit is {MOST_KEPT:,}.")
        if self.algo == "ppo" and rollout % self.batch_size == 1:
            raise InputError(
                f"n_envs times n_steps is {rollout:,}, which leaves a minibatch of one decision. "
                "PPO cannot normalise that: change one of them, or batch_size."
            )
