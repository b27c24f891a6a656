"""Precision matrices over areas and over a mesh."""
