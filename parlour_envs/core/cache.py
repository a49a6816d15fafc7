"""The disk cache of compiled code.

Numba's own cache notices neither closures nor edits to a callee's file, and its shared index can lose
a race. This one keeps a file for each kernel, named by a hash of all that the machine code depends on.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import compiler, serialize
from numba.core.caching import NullCache

from parlour_envs.core.files import cache_folder, write_atomically

CONFIG: Any = numba.config
_IMPORT = re.compile(r"^(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)
_CHECKSUM_BYTES = 32


@functools.cache
def _read(module: str) -> tuple[bytes, tuple[str, ...]]:
    """A module's source, and the modules of Parlour or of its own package that it imports."""
    if module == "__main__":
        raise OSError("what runs as __main__ need not be what its file says")
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    names = []
    for origin, members, plain in _IMPORT.findall(source.decode(errors="replace")):
        if origin.startswith("."):
            origin = module.rsplit(".", len(origin) - len(origin.lstrip(".")))[0] + "." + origin.lstrip(".")
        names += [origin or plain, *(f"{origin.rstrip('.')}.{name}" for name in re.findall(r"\w+", members))]
    ours = ("parlour_", module.partition(".")[0] + ".")
    return source, tuple(name for name in names if name.startswith(ours) and name in sys.modules)


def source_hash(modules: Iterable[str]) -> str:
    """A hash of these modules' source, and of all that they import from Parlour or their own package."""
    sources: dict[str, bytes] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in sources:
            sources[module], imports = _read(module)
            waiting += imports
    return hashlib.sha256(b"\0".join(sources[name] for name in sorted(sources))).hexdigest()


class KernelCache(NullCache):
    """Stands in for a dispatcher's cache. A file that cannot be read or written only costs a compile."""

    def __init__(self, name: str, source: str) -> None:
        self._name = name
        self._source = source

    def _path(self, codegen: Any) -> Path:
        settings = (numba.__version__, np.__version__, sys.version, CONFIG.BOUNDSCHECK, CONFIG.OPT)
        key = hashlib.sha256(repr((self._source, settings, codegen.magic_tuple())).encode()).hexdigest()
        return cache_folder() / "compiled" / f"{self._name}-{key[:24]}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._path(target_context.codegen()).read_bytes()
        except (OSError, RuntimeError):  # RuntimeError: the user has no home folder
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        target_context.refresh()
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        payload = serialize.dumps(cres._reduce())
        with contextlib.suppress(OSError, RuntimeError):
            write_atomically(self._path(cres.codegen), hashlib.sha256(payload).digest() + payload)
