"""Refits that test a model: cross-validation, comparison and sensitivity."""
