"""What `speed.py` runs: timings beside other libraries, and numerical checks of the device.

`transforms`, `training` and `imputer` make the cases, which `timing` measures. `checks` compares
the device with the float64 versions in `references`. `report` makes the tables, and `pages`
writes them.
"""
