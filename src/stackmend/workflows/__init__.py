"""The only code that strings stages together. Emits progress events and never prints."""
