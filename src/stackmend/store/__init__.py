"""Environments, locks, wheelhouses and run records on disk."""
