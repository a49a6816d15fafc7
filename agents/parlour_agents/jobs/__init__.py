"""Run jobs in this process, in worker processes or on a Ray cluster, and stop them cleanly.

`dispatch.py` runs a list of short jobs. `pools.py` holds the three kinds of pool, `workers.py` is the code that runs
inside a worker, and `stopping.py` handles Ctrl-C and SIGTERM.
"""
