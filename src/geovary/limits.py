"""The stated limits. Each is set above real use, and input past one is refused at once."""

# Periods on the time axis, gaps included: over fifty years of days.
MAX_PERIODS = 20_000

# The longest lag, in periods: over a year of days.
MAX_LAG = 400

# Vertices of any mesh.
MAX_VERTICES = 200_000

# An automatic mesh is not refined past this many vertices, or so many for each distinct place if that is more.
AUTOMATIC_VERTICES = 3_000
VERTICES_PER_PLACE = 10

# Nor past about this many floating-point operations in one factorisation, which is a few seconds' work.
AUTOMATIC_OPERATIONS = 8e10

# Pairs of neighbouring areas.
MAX_NEIGHBOUR_PAIRS = 5_000_000

# Characters in a formula, how deep its brackets and operators nest, and the terms that it may expand to.
MAX_FORMULA_LENGTH = 20_000
MAX_FORMULA_DEPTH = 40
MAX_TERMS = 1_000

# Fixed effects, each level of a factor counting as one. Their block of the precision is dense.
MAX_FIXED = 5_000

# Fields, splines and group effects: each has its own standard deviation.
MAX_FIELDS = 200

# Coefficients of one spline or surface, and the degree of a polynomial or spline.
MAX_SPLINE_SIZE = 2_500
MAX_DEGREE = 10

# Columns of ns(): enough for seven a year over fifty years.
MAX_NATURAL_DF = 400

# The length of the latent vector.
MAX_LATENT = 10_000_000

# Rows in a table of local coefficients: places by periods by levels.
MAX_GRID_ROWS = 20_000_000
