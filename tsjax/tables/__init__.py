"""Filling a user's own table: CSV text or pandas in, the same out."""
