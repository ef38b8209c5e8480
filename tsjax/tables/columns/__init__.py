"""What each column is: its role, its markers, its kind, and its relations to the others."""
