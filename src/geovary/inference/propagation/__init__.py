"""Corrections to the Laplace approximation, for data that say little in each row."""
