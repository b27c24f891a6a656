"""From a latent Gaussian model to its posterior."""
