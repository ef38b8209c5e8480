"""Rules that tie columns together."""
