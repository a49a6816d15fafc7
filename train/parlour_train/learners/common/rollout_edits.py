"""Says which edits a callback may make to a rollout that came from the collector, and refuses the others."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer

from parlour_envs.errors import InputError

_REWARD_ADVICE = 'To change the rewards, edit `locals["rewards"]` in `_on_step`.'


class CollectedBuffer(MaskableRolloutBuffer):
    """SB3's rollout buffer, filled all at once from a collector. A column of the buffer is not one game."""

    def compute_returns_and_advantage(self, *_: Any, **__: Any) -> None:
        raise InputError(
            "A column of this rollout buffer is not one game, so its advantages cannot be computed again. "
            + _REWARD_ADVICE
        )

    def make_read_only(self) -> None:
        """The next rollout will replace every array, so a callback's edit to an old one would be lost."""
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.setflags(write=False)

    @contextlib.contextmanager
    def checking_edits(self) -> Iterator[None]:
        """Refuse an edit to a full buffer that the update would ignore, or could not learn from."""
        used_already = {"rewards": self.rewards.copy(), "episode_starts": self.episode_starts.copy()}
        yield
        for name, array in used_already.items():
            if not np.array_equal(getattr(self, name), array):
                raise InputError(
                    f"A callback cannot change `rollout_buffer.{name}`, because the advantages have been computed. "
                    + _REWARD_ADVICE
                )
        actions = self.actions.astype(np.int64)
        in_range = (actions >= 0) & (actions < self.action_masks.shape[-1])
        if not (in_range.all() and np.take_along_axis(self.action_masks, actions, axis=-1).all()):
            raise InputError("A callback left an action in `rollout_buffer` that its mask does not allow.")


@contextlib.contextmanager
def checking_locals(shown: Mapping[str, Any]) -> Iterator[None]:
    """Refuse any edit to a step's locals but one to its rewards, since its decisions were made some steps ago."""
    before = _fixed_contents(shown)
    yield
    for name, content in _fixed_contents(shown).items():
        if content != before[name]:
            raise InputError(
                f"A callback cannot edit `locals[{name!r}]` under PPO, because the games have moved on since. It may "
                'edit `locals["rewards"]`, or the arrays of `model.rollout_buffer` in `_on_rollout_end`.'
            )


def _fixed_contents(shown: Mapping[str, Any]) -> dict[str, Any]:
    """An info may take a callback's own notes. Of what it holds, only the flag for truncation would affect training."""
    contents = {name: np.asarray(shown[name]).tobytes() for name in shown if name not in ("rewards", "infos")}
    return contents | {"infos": [info.get("TimeLimit.truncated", False) for info in shown["infos"]]}
