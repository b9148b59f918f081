"""The formats written in TOML."""
