"""What a fit says of each observed row: its place, its covariates, its residual and its leverage."""
