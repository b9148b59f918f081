"""Data with typed loaders: rules, compatibility tables and name maps."""
