"""Results across the outcomes of a joint model."""
