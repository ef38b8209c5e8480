"""The default imputer: a stacked ensemble that gives a distribution for each missing cell.

    api.py           the functions that users call, with their options in config.py
    inputs.py        a collection of series, or
    panel.py         a table's series, as `(channel, time)` arrays
    preprocessing/   standardises them, and takes off glitches, jumps and trends
    experts/         each estimates every cell in its own way
    stacking/        combines those estimates into quantiles
    calibration.py   corrects the quantiles from held-out errors
    posterior.py     the result, in the data's units; draws.py samples from it

`model.infer` runs these stages and `fitting.fit` fits them. They pass each other the types in
window.py. forecast.py fills from the past alone. docs/imputer.md gives the equations.
"""
