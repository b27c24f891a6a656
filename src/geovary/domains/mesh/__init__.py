"""A mesh for data at points: their coordinates, the triangulation, and finding points on it."""
