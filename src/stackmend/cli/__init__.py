"""One module a command: parse arguments, call one workflow, hand the result to `report`."""
