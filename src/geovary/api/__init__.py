"""What users call: `Model`, `Fit`, `fit`, `fit_many` and `load`. Each hands over to the layer that does the work."""
