"""Effects that the responses bound on one side only, or not at all, such as that of a level with only zeros.

Along such a direction the posterior is the wide prior cut off by the data, and the likelihood has no maximum, so no
normal distribution describes it. The latent vector is split as x = rest + D s, where D holds the directions:

- `search` finds D and the rows that it moves, and `split` holds them.
- `likelihood` puts those rows at their limit, so that the ordinary engine fits the rest.
- `losses` tabulates what those rows say of s, and `estimation` turns that into the distribution of s.
- `unbounded` puts the rest and s together in every result.
"""
