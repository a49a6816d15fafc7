"""Turns Python rules into machine code and caches it. All use of Numba's internals is in this folder."""
