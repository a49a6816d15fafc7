"""What all of our agents share, and the wrapper that gives the same to anyone else's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Doubles, Floats
from parlour_envs.inputs import as_seed
from parlour_envs.opponents import RandomActor, ask, check_game, decide

_SAMPLES = 200


class Agent:
    """A player of one game.

    `version` names its exact play: results are stored under it, and never for an agent with none.
    """

    name = "agent"
    version: str | None = None
    searches = False

    def __init__(self, game: Game, seed: int | None = None) -> None:
        self.game = game
        self.rng = np.random.default_rng(as_seed(seed))

    def __repr__(self) -> str:
        return f"<{self.name} for {self.game.id}>"

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> ArrayLike:
        """One action for each row of `observations` and `masks`."""
        raise NotImplementedError

    def choose(self, env: Any, seat: str) -> int:
        """The action for one seat of a PettingZoo env, with this agent's own generator."""
        check_game(self, env.unwrapped.game)
        return decide(self, env.unwrapped, seat, self.rng)

    def chances(self, env: Any, seat: str) -> Doubles:
        """How likely this agent is to choose each action, here estimated by asking it many times."""
        seen, rows = env.unwrapped.observe(seat), 10 if self.searches else _SAMPLES
        observations, masks = (np.tile(seen[key], (rows, 1)) for key in ("observation", "action_mask"))
        actions = ask(self, observations, masks, self.rng, lambda: env.unwrapped.worlds(seat, rows))
        return np.bincount(actions, minlength=self.game.actions) / rows

    def as_rows(self, observations: ArrayLike, masks: ArrayLike) -> tuple[Floats, Bytes]:
        """The arguments of `act`, checked and laid out as compiled code needs them."""
        rows = np.require(observations, np.float32, ["C", "W"])
        flags = np.require(masks, np.int8, ["C", "W"])
        size, actions = self.game.layout.size, self.game.actions
        if rows.ndim != 2 or rows.shape[1] != size or flags.shape != (len(rows), actions):
            raise ValueError(
                f"{self.game.title} needs observations of shape (rows, {size}) and masks of shape (rows, {actions}), "
                f"not {rows.shape} and {flags.shape}."
            )
        if not flags.any(axis=1).all():
            raise ValueError("A mask has no legal action: that seat is not to move.")
        return rows, flags


class RandomAgent(RandomActor, Agent):
    name, version = "random", "random-v0"


class Guest(Agent):
    """Anyone's object with `act`. Its `searches` and `version` attributes count, if it has them."""

    imported_from: str | None = None

    def __init__(self, actor: Any, name: str, game: Game, seed: int | None = None) -> None:
        super().__init__(game, seed)
        check_game(actor, game)
        self.actor, self.name = actor, name
        self.searches = bool(getattr(actor, "searches", False))
        declared = getattr(actor, "version", None)
        self.version = None if declared is None else f"{name}@{declared}"

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, **search: Any) -> ArrayLike:
        return self.actor.act(observations, masks, rng, **search)


class SB3Agent(Agent):
    """A user's own stable-baselines3 model, in memory."""

    name = "sb3"

    def __init__(self, model: Any, game: Game, seed: int | None = None) -> None:
        super().__init__(game, seed)
        self.policy = getattr(model, "policy", model)
        if not hasattr(self.policy, "get_distribution") and not hasattr(self.policy, "q_net"):
            raise ValueError(f"from_sb3 needs a MaskablePPO, PPO, A2C or DQN model, not {type(model).__name__}.")
        found = (self.policy.observation_space.shape, getattr(self.policy.action_space, "n", None))
        if found != ((game.layout.size,), game.actions):
            raise ValueError(
                f"That model has observations of shape {found[0]} and {found[1]} actions, "
                f"but {game.title} has ({game.layout.size},) and {game.actions}."
            )

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> ArrayLike:
        rows, flags = self.as_rows(observations, masks)
        tensor = self.policy.obs_to_tensor(rows)[0]
        if hasattr(self.policy, "q_net"):
            scores = self.policy.q_net(tensor).detach().cpu().numpy()
        else:  # adding Gumbel noise samples from the policy, with our generator and not torch's
            logits = self.policy.get_distribution(tensor).distribution.logits
            scores = logits.detach().cpu().numpy() + rng.gumbel(size=flags.shape)
        return np.where(flags, scores, -np.inf).argmax(axis=1)
