"""conda packages through py-rattler, with no conda installed."""
