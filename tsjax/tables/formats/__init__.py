"""Files and containers: each to a `Table`, and the fills back into what it was."""
