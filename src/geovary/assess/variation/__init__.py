"""Whether each coefficient varies, by how much, and its share of the variance."""
