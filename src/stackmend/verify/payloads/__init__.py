"""Scripts that run inside the user's environment: Python 3.6, and no import of ours."""
