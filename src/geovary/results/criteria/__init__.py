"""Leave-one-out densities and information criteria."""
