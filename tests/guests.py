"""Agents that a user might bring, named in tests as `guests:First` and so on."""


class First:
    def act(self, observations, masks, rng):
        return masks.argmax(axis=1)


class Versioned(First):
    version = "1"


class Crashing:
    def act(self, observations, masks, rng):
        raise KeyError("oops")


class Cheating:
    def act(self, observations, masks, rng):
        return masks.argmin(axis=1)
