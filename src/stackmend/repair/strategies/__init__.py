"""Moves that need no rule. One module for each stage at which an attempt can fail; each yields its best first."""
