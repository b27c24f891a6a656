"""Gaussian priors on latent vectors: precision structures and their hyperparameters."""
