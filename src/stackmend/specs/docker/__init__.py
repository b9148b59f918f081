"""Dockerfiles, followed to their pip and conda steps. Nothing in one is ever run."""
