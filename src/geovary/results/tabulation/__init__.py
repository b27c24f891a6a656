"""From posterior moments to tables keyed by the user's own ids."""
