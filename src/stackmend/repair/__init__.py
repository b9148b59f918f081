"""From the attempts so far to the next plan, and from a working plan to a minimal one. No I/O."""
