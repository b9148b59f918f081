"""From the attempts so far to the next plan. No I/O of its own: it is handed an index and a way to try a plan."""
