"""Sums over a grid: the index of abundance, the centre of gravity and the area occupied."""
