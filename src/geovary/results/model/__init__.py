"""A model and its posterior, as the functions that compute results take them."""
