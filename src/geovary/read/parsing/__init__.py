"""From a grid of cells to a table: its header, its data rows, and the type of each column."""
