"""From a built model to a fitted one, with the choice of an automatic mesh."""
