"""The likelihood of weighted and censored rows, and of a dispersion that differs by row, for any family."""
