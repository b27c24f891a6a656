"""The stated limits. Each is set above real use, and input past one is refused at once."""

# Periods on the time axis, gaps included: over fifty years of days.
MAX_PERIODS = 20_000

# Vertices of any mesh.
MAX_VERTICES = 200_000

# An automatic mesh is not refined past this many vertices.
AUTOMATIC_VERTICES = 3_000

# Pairs of neighbouring areas.
MAX_NEIGHBOUR_PAIRS = 5_000_000
