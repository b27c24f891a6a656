"""The text of a formula as a tree, and the functions that it may call."""
