"""From a formula's text to a tree, and from its expressions to the columns of any table."""
