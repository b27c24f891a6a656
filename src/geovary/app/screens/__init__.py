"""What each screen offers, and how the user's choices become an analysis."""
