"""Figures. Nothing is imported here, so the report can share layouts and colours without loading Matplotlib."""
