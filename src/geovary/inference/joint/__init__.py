"""Models that the engine cannot fit as they stand: those with several outcomes, a shared field or a threshold.

- `stacked_family` puts several outcomes' rows under one likelihood.
- `whole` builds the one model that the engine fits, and says where each outcome lies in it.
- `outcome_posterior` reads an outcome's own posterior from that of the whole.
"""
