"""Trouble that can be seen in a list of packages, before anything is installed."""
