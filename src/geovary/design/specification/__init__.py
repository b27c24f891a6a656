"""From what the user gives to one formula for each predictor, and the table that they read."""
