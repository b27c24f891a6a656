"""The normal approximation of the latent vector, for one value of the hyperparameters."""
