"""Keeps a run's best agent in its checkpoint as well as in `best/`, so that a kill at any moment cannot lose it."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.policies.trained_agent import AGENT_FILE, GRAPH, WEIGHTS, TrainedAgent
from parlour_envs.utils.files import write_atomically
from parlour_train.models.custom import ModuleAgent

_FILES = (WEIGHTS, GRAPH, AGENT_FILE)  # agent.json describes the policy's file, so it is written after that file.


class BestAgent:
    """The policy that has done best in a run's evaluations, in one of two forms.

    Converting a torch module to ONNX takes seconds, so a new best module waits as plain weights until an export is due.
    After that, and from the start for any other policy, it is kept as the files of a saved agent.

    Attributes:
        training: What the agent.json of a waiting module will hold under `training`.
    """

    def __init__(self, state: Mapping[str, Any] | None = None) -> None:
        state = state or {}
        self._waiting: ModuleAgent | None = None
        self._weights: Mapping[str, Any] | None = state.get("weights")
        self.training: dict[str, Any] = state.get("training", {})
        self._files = {name: state[name].tobytes() for name in _FILES if name in state}

    def waiting_policy(self, freeze_current: Callable[[], Any]) -> ModuleAgent | None:
        """Return any policy that waits to be exported. After a resume, it is rebuilt in a copy of the current one."""
        if self._waiting is None and self._weights is not None:
            policy = freeze_current()
            policy.module.load_state_dict(self._weights)
            self._waiting = policy
        return self._waiting

    def set_waiting(self, policy: ModuleAgent, training: dict[str, Any]) -> None:
        self._waiting = policy
        self._weights = policy.module.state_dict()
        self.training = training
        self._files = {}

    def set_agent(self, agent: TrainedAgent) -> None:
        with tempfile.TemporaryDirectory() as temporary:
            agent.save(temporary)
            paths = [Path(temporary, name) for name in _FILES]
            self._files = {path.name: path.read_bytes() for path in paths if path.exists()}
        self._waiting = None
        self._weights = None

    def write(self, folder: Path) -> None:
        """Write each of the agent's files that the folder does not hold already."""
        for name, content in self._files.items():
            path = folder / name
            if not path.is_file() or path.read_bytes() != content:
                write_atomically(path, content)

    def state_dict(self) -> dict[str, Any]:
        if self._weights is not None:
            return {"weights": self._weights, "training": self.training}
        return {name: np.frombuffer(content, np.uint8) for name, content in self._files.items()}
