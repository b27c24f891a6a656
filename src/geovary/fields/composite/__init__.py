"""Fields made of others: scaled, multiplied, correlated or pinned."""
