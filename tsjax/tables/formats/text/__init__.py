"""CSV and other text, edited in place so that every byte outside a filled cell is kept."""
