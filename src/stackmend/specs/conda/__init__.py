"""conda's syntax: a match spec, a command and an environment file."""
