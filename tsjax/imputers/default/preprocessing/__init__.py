"""What is done to a series before the experts see it."""
