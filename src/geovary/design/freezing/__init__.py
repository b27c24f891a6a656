"""The state that the fitted table fixes, and its growth for new periods and groups."""
