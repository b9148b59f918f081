"""Probes that show an environment to work."""

from stackmend.verify.run import run_probes

__all__ = ["run_probes"]
