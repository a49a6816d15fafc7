"""Compiled code on disk: a file for each kernel, named by a digest of all that the machine code depends on.

Numba's own cache notices neither closures nor edits to a callee's file, and its shared index can lose a race.
This one needs a few of Numba's internals. If one has gone, or a file cannot be read or written, that costs a compile.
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
    """Numba's result of a compile, or None."""
    with contextlib.suppress(*_UNAVAILABLE):
        from numba.core.compiler import CompileResult

        stored = _path(name, key).read_bytes()
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() == checksum:
            return CompileResult._rebuild(_context(), *pickle.loads(payload))
    return None


def save(name: str, key: str, result: Any) -> str | None:
    """Keep the result of a compile, or say why it cannot be kept."""
    try:
        if result.library.has_dynamic_globals:  # the code holds an address, which is good only in this process
            return "it reads an array of over 1 MB"
        payload = pickle.dumps(result._reduce())
        write_atomically(_path(name, key), hashlib.sha256(payload).digest() + payload)
    except (*_UNAVAILABLE, pickle.PicklingError) as error:
        return str(error)
    return None
