"""The value of an expression on a table."""
