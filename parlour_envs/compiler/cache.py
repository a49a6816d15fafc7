"""The cache of compiled code on disk. Each kernel has a file, named by a digest of all that its code depends on.

Numba's own cache is not enough: it notices neither closures nor edits to the file of a called function, and two
processes can race on its shared index. This cache needs a few of Numba's internals. If one of them is missing, or if a
file cannot be read or written, the kernel is simply compiled again.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from parlour_envs.compiler.freezing import digest_of
from parlour_envs.utils.files import cache_folder, write_atomically

_CHECKSUM_BYTES = 32
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
_UNAVAILABLE = (ImportError, AttributeError, TypeError, ValueError, OSError, RuntimeError)


@functools.cache
def _context() -> Any:
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()
    return cpu_target.target_context


def _path(name: str, key: str) -> Path:
    versions = (numba.__version__, llvmlite.__version__, np.__version__, sys.version)
    settings = [getattr(numba.config, setting, None) for setting in _SETTINGS]
    digest = digest_of(key, versions, settings, _context().codegen().magic_tuple())
    return cache_folder() / "compiled" / f"{name}-{digest[:32]}.nbc"


def load(name: str, key: str) -> Any:
    """Return Numba's compile result for the kernel with this name and key, or None if no sound file holds it."""
    with contextlib.suppress(*_UNAVAILABLE):
        from numba.core.compiler import CompileResult

        stored = _path(name, key).read_bytes()
        checksum = stored[:_CHECKSUM_BYTES]
        payload = stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() == checksum:
            return CompileResult._rebuild(_context(), *pickle.loads(payload))
    return None


def save(name: str, key: str, result: Any) -> str | None:
    """Store Numba's compile `result`. Return None on success, or else the reason why it could not be stored."""
    try:
        if result.library.has_dynamic_globals:  # The code holds an address that is valid only in this process.
            return "it reads an array of over 1 MB"
        payload = pickle.dumps(result._reduce())
        write_atomically(_path(name, key), hashlib.sha256(payload).digest() + payload)
    except (*_UNAVAILABLE, pickle.PicklingError) as error:
        return str(error)
    return None
