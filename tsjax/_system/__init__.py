"""What any program needs of its machine: files written whole, threads, memory, and commands."""
