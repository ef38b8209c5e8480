"""From the experts' estimates to one distribution for each cell."""
