"""The `parlour` commands, one to a file. Each has `add_to`, which declares its flags, and `run`."""
