"""All that a run needs to carry on, in one safetensors file: so it is atomic, and nothing is unpickled."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from parlour_agents.policies.neural_agent import read_tensors, tensor_bytes
from parlour_agents.policies.trained_agent import LARGEST_WEIGHTS
from parlour_envs.utils.files import write_atomically
from parlour_train.runs.config import upgraded
from parlour_train.runs.folders import CHECKPOINT
from parlour_envs.errors import InputError

CHECKPOINT_FORMAT = 2
LARGEST_CHECKPOINT = 32 * LARGEST_WEIGHTS  # room for the largest network, its optimiser and all of its snapshots


def save_checkpoint(folder: Path, policy: Any, snapshots: list[Any], record: Mapping[str, Any]) -> None:
    tensors = {f"policy/{name}": value for name, value in policy.state_dict().items()}
    for index, state in policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    arrays = {name: value.detach().cpu().numpy() for name, value in tensors.items()}
    for index, snapshot in enumerate(snapshots):
        arrays |= {f"pool/{index}/{name}": value for name, value in snapshot.weights.items()}
    arrays["record"] = np.frombuffer(json.dumps({"format": CHECKPOINT_FORMAT, **record}).encode(), np.uint8)
    write_atomically(folder / CHECKPOINT, tensor_bytes(arrays))


@dataclass(frozen=True)
class Checkpoint:
    record: dict[str, Any]
    arrays: dict[str, Any]

    @staticmethod
    def read(folder: Path) -> "Checkpoint":
        path = folder / CHECKPOINT
        arrays = read_tensors(path, LARGEST_CHECKPOINT)
        try:
            record = json.loads(arrays["record"].tobytes())
            version = record["format"]
        except (KeyError, ValueError, TypeError):
            raise InputError(f"{path} is not a Parlour checkpoint.") from None
        if version not in (1, CHECKPOINT_FORMAT):
            raise InputError(
                f"{path} has format version {version!r}, but this Parlour reads 1 and {CHECKPOINT_FORMAT}."
            )
        if not all(isinstance(record.get(key), kind) for key, kind in (("config", dict), ("steps", int))):
            raise InputError(f"{path} is not a Parlour checkpoint.")
        return Checkpoint(record | {"config": upgraded(record["config"] | {"format": version})}, arrays)

    def _under(self, prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): value for name, value in self.arrays.items() if name.startswith(prefix)}

    def _numbered(self, prefix: str) -> dict[int, dict[str, Any]]:
        numbers = sorted({int(name.partition("/")[0]) for name in self._under(prefix)})
        return {number: self._under(f"{prefix}{number}/") for number in numbers}

    def snapshots(self) -> list[dict[str, Any]]:
        return list(self._numbered("pool/").values())

    def restore(self, policy: Any) -> None:
        def tensors(arrays: dict[str, Any]) -> dict[str, torch.Tensor]:
            return {name: torch.tensor(value) for name, value in arrays.items()}

        try:
            policy.load_state_dict(tensors(self._under("policy/")))
        except RuntimeError as error:
            raise InputError(f"The checkpoint does not fit its own config: {error}") from None
        state = {index: tensors(arrays) for index, arrays in self._numbered("optimizer/").items()}
        policy.optimizer.load_state_dict(policy.optimizer.state_dict() | {"state": state})
