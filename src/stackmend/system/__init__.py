"""Processes, files and facts about this machine."""
