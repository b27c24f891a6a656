"""Precision matrices over periods, and between two of them."""
