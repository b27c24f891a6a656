"""Checking inputs, and writing results and saved models."""
