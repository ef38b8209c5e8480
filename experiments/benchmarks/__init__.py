"""Timings beside other libraries, and numerical checks of the device in use."""
