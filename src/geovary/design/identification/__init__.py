"""Effects that the data cannot tell apart, or do not bound."""
