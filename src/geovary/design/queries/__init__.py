"""Coefficients and terms by name, and the tables of places and periods at which they are given."""
