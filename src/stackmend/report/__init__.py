"""Views of results: terminal, JSON, Markdown and HTML."""
