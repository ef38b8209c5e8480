"""What was done, in words for a terminal and as a page with pictures."""
