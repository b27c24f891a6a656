"""The kinds of term: space, time, spacetime, vary, smooth and group."""
