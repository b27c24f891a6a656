"""Hyperparameters: their scales and their priors."""
