"""Full Bayes by sampling."""

from geovary.inference.mcmc.sampled import restore
from geovary.inference.mcmc.sampler import sample

__all__ = ["restore", "sample"]
