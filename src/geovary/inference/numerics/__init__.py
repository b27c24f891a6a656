"""Quadrature, tail areas and the algebra of one small matrix for each row."""
