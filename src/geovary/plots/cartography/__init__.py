"""The shapes and colours of maps, as plain data."""
