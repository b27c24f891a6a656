"""Posteriors that are mixtures of normal distributions over the hyperparameters."""
