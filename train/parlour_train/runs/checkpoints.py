"""A checkpoint holds all that a run needs to carry on.

It is one safetensors file, so it can be replaced atomically and nothing in it is pickled. The array called `record`
holds JSON text. In that JSON, `state` mirrors each saved `state_dict`, with the name of an array in place of each
tensor. `best` holds the run's best agent in the same way.
"""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from parlour_agents.policies.neural_agent import read_tensors, tensor_bytes
from parlour_agents.policies.trained_agent import LARGEST_WEIGHTS
from parlour_envs.core.options import brief
from parlour_envs.errors import InputError
from parlour_envs.utils.files import write_atomically
from parlour_train.runs.config import FORMAT, check_format
from parlour_train.runs.folders import CHECKPOINT
from parlour_train.runs.old_formats import OLD_FORMATS, migrate_checkpoint

LARGEST_CHECKPOINT = 32 * LARGEST_WEIGHTS  # This is room for the largest network, its optimizer and its snapshots.
_RECORD = "record"
_RECORD_TYPES = {
    "config": dict,
    "steps": int,
    "seconds": int | float,
    "rows": list,
    "resumed_at": list,
    "notes": dict,
    "state": dict,
}


@dataclass(frozen=True)
class Checkpoint:
    """The contents of a checkpoint file, in the current format."""

    record: dict[str, Any]
    arrays: dict[str, Any]

    @staticmethod
    def of(record: Mapping[str, Any], state: Mapping[str, Any], best: Any = None) -> "Checkpoint":
        """Make a checkpoint from a run's record, objects that have a `state_dict`, and the state of its best agent."""
        arrays: dict[str, Any] = {}
        encoded = {name: _encode(holder.state_dict(), name, arrays) for name, holder in state.items()}
        return Checkpoint({**record, "state": encoded, "best": _encode(best, "best", arrays)}, arrays)

    @staticmethod
    def read(folder: Path) -> "Checkpoint":
        """Read a run's checkpoint, of any format."""
        path = folder / CHECKPOINT
        arrays = read_tensors(path, LARGEST_CHECKPOINT)
        damaged = f"{path} is not a Parlour checkpoint."
        try:
            record = json.loads(arrays.pop(_RECORD).tobytes())
            stored_format = record["format"]
            if stored_format in OLD_FORMATS:
                record = migrate_checkpoint(record, arrays)
        except (KeyError, ValueError, TypeError):
            raise InputError(damaged) from None
        check_format(stored_format, str(path))
        if not all(isinstance(record.get(key), kind) for key, kind in _RECORD_TYPES.items()):  # type: ignore[arg-type]
            raise InputError(damaged)
        return Checkpoint(record, arrays)

    @staticmethod
    def find(folder: Path) -> "Checkpoint | None":
        """Read a run's checkpoint, if it has one. A run that was stopped as it started has none."""
        return Checkpoint.read(folder) if (folder / CHECKPOINT).exists() else None

    def write(self, folder: Path) -> None:
        text = json.dumps({**self.record, "format": FORMAT})
        arrays = self.arrays | {_RECORD: np.frombuffer(text.encode(), np.uint8)}
        write_atomically(folder / CHECKPOINT, tensor_bytes(arrays))

    def state_dict(self, name: str) -> Any:
        """Return what `state_dict()` gave when the object of this name was saved."""
        return _decode(self.record["state"][name], self.arrays)

    def best_state(self) -> Any:
        """Return the state of the run's best agent, or None if the checkpoint does not hold that agent."""
        return _decode(self.record.get("best"), self.arrays)


def _encode(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    """Turn part of a `state_dict` into JSON, and add its tensors to `arrays`. `path` says where the part is."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, torch.Tensor):
        tensor = value.detach().cpu()
        if tensor.dtype == torch.bfloat16:  # NumPy has no such type, but a float32 holds each value exactly.
            return {"bfloat16": _add_array(tensor.float().numpy(), path, arrays)}
        return {"tensor": _add_array(tensor.numpy(), path, arrays)}
    if isinstance(value, np.ndarray):
        return {"array": _add_array(value, path, arrays)}
    if isinstance(value, Mapping):
        # The keys of an optimizer's state are integers, which a JSON object would turn into strings.
        pairs = [[_encode(key, path, arrays), _encode(item, f"{path}/{key}", arrays)] for key, item in value.items()]
        return {"counter" if isinstance(value, Counter) else "dict": pairs}
    if isinstance(value, list | tuple):
        items = [_encode(item, f"{path}/{index}", arrays) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    raise _cannot_store(path, brief(value))


def _add_array(array: Any, path: str, arrays: dict[str, Any]) -> str:
    if array.dtype.kind not in "biuf":
        raise _cannot_store(path, f"an array of {array.dtype}")
    key = path
    while key in arrays or key == _RECORD:
        key += "_"
    arrays[key] = array
    return key


def _cannot_store(path: str, what: str) -> InputError:
    return InputError(
        f"The state cannot be saved, because {path} is {what}. A checkpoint is never pickled, so a state_dict may hold "
        "only numbers, strings, None, tensors and arrays of real numbers, and lists, tuples and dicts of those."
    )


def _decode(encoded: Any, arrays: Mapping[str, Any]) -> Any:
    """The inverse of `_encode`."""
    match encoded:
        case {"tensor": key}:
            return torch.tensor(arrays[key])
        case {"bfloat16": key}:
            return torch.tensor(arrays[key]).bfloat16()
        case {"array": key}:
            return np.array(arrays[key])
        case {"dict": pairs}:
            return {_decode(key, arrays): _decode(item, arrays) for key, item in pairs}
        case {"counter": pairs}:
            return Counter(_decode({"dict": pairs}, arrays))
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case list():
            return [_decode(item, arrays) for item in encoded]
    return encoded
