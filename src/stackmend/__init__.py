"""From the spec you have to a working, verified, locked Python environment."""

__version__ = "0.1.0"
