"""The effect of a term or covariate: against a reference value, as a ratio, or on the scale of the response."""
