"""The fixed effects and fields of each predictor, and their matrices."""
