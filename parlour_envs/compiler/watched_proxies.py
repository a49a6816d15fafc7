"""Watched arrays in plain Python, for rules that run with the JIT off. `watched_arrays.py` explains them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

READ = 0  # The bytes are about to be read, or some of them written.
OVERWRITE = 1  # All of the bytes are about to be replaced, without being read.
ESCAPE = 2  # The bytes are given to code that is not watched, which may read or write them now or later.
SHAPE_ATTRIBUTES = {"dtype", "itemsize", "nbytes", "ndim", "shape", "size", "strides"}


class ArrayProxy(NDArrayOperatorsMixin):
    """A watched array. It is not a NumPy array, so NumPy can reach its items only through these methods."""

    def __init__(self, array: Any, offsets: Any, watch: Callable[[Any, int], None]) -> None:
        self._array = array
        self._offsets = offsets  # The offset in the record of each item.
        self._watch = watch

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        offsets = self._offsets[index]
        if offsets.ndim and np.may_share_memory(offsets, self._offsets):
            return ArrayProxy(self._array[index], offsets, self._watch)
        self._watch(offsets, READ)
        return self._array[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        value = _escaped(value)
        self._watch(self._offsets[index], OVERWRITE)
        self._array[index] = value

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        self._watch(self._offsets, ESCAPE)
        return np.array(self._array, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = (), **options: Any) -> Any:
        return getattr(ufunc, method)(*map(_escaped, inputs), out=tuple(map(_escaped, out)) or None, **options)

    def __getattr__(self, name: str) -> Any:
        if name in SHAPE_ATTRIBUTES:
            return getattr(self._array, name)
        return getattr(self.__array__(), name)


def _escaped(value: Any) -> Any:
    return value.__array__() if isinstance(value, ArrayProxy) else value


class RecordProxy:
    """The first of `records`, with its int8 arrays watched by `hook`."""

    _record: Any
    _arrays: dict[str, ArrayProxy]

    def __init__(self, records: Any, hook: Callable[..., None]) -> None:
        record_bytes = records.view(np.int8)

        def watch(offsets: Any, use: int) -> None:
            if offsets.size:
                span = record_bytes[offsets.min() : offsets.max() + 1]
                hook(span, READ if use == OVERWRITE and len(span) != offsets.size else use)

        arrays = {}
        for name, (kind, offset, *_) in records.dtype.fields.items():
            if kind.base == np.int8 and kind.shape:
                offsets = offset + np.arange(kind.itemsize).reshape(kind.shape)
                arrays[name] = ArrayProxy(records[name][0], offsets, watch)
        vars(self).update(_record=records[0], _arrays=arrays)

    def __getattr__(self, name: str) -> Any:
        return self._arrays[name] if name in self._arrays else getattr(self._record, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._arrays:
            self._arrays[name][...] = value
        else:
            self._record[name] = value

    __getitem__ = __getattr__
    __setitem__ = __setattr__


def unwatched(array: Any) -> Any:
    """Return the same array, in a form whose items can be used without calling the hook."""
    return array._array if isinstance(array, ArrayProxy) else array


def is_watched(array: Any) -> bool:
    """Return whether `array` is a watched array, or a view of one."""
    return isinstance(array, ArrayProxy)
