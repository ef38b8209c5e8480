"""From a plan to the fills of each series."""
