"""Fixed effects, hyperparameters, local coefficients, contrasts and the effects of terms."""
