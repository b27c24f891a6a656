"""The mode of the hyperparameters, and the shape of their posterior about it."""
