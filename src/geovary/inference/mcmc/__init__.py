"""Full Bayes by sampling."""

from geovary.inference.mcmc.posterior import restore
from geovary.inference.mcmc.sampler import sample

__all__ = ["restore", "sample"]
