"""A web app on this computer alone, for people who do not code. It holds no statistics of its own."""

from geovary.app.serving import serve

__all__ = ["serve"]
