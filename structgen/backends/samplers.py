"""Stored pickles name the samplers by this path, so it has to keep resolving."""

from structgen.decoding.samplers import BeamSearch, Greedy, Multinomial

__all__ = ["BeamSearch", "Greedy", "Multinomial"]
