"""What a fit shows, and how far it can be trusted."""
