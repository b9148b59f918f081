"""pip's syntax, which most formats embed: a requirement, a line, a command and a file."""
