"""Disease mapping: expected counts, standardisation and relative risks."""
