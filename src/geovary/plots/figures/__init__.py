"""One module for each group of the figures that `fit.plot` offers."""
