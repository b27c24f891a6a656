"""Terms with one share= name, in several predictors or outcomes, as one field."""
