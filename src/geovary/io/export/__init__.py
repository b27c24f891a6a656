"""A fit's results as a folder of files."""
