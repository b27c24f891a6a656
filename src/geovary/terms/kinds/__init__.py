"""The kinds of term: space, time, spacetime, vary, smooth, lags and group."""
