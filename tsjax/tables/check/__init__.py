"""How far to trust the fills."""
