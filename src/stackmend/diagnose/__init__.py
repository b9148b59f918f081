"""From log bytes to an outcome and ranked findings. No process, no network."""
