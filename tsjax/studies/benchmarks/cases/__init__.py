"""The fixed tests on which imputers are compared: what each learns from, and what is hidden."""
