"""A model, its fit, and every table that a fit gives."""
