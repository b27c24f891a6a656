"""The values and words that figures and the report take from a fit."""
