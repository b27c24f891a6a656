"""The checks of a fit, one module for each kind of fault."""
