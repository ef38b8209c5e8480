"""The default imputer: a stacked ensemble that gives a distribution for each missing cell.

    api.py           the functions that users call, with their options in config.py
    inputs.py        a collection of series, or
    panel.py         a table's series, as `(channel, time)` arrays
    preprocessing/   standardises them, and takes off glitches, jumps and trends
    experts/         each estimates every cell in its own way
    stacking/        combines those estimates into quantiles
    calibration.py   corrects the quantiles from held-out errors
    posterior.py     the result, in the data's units; draws.py samples from it

`infer` in model.py runs these stages, and fitting.py fits them. They pass each other the types in
window.py, and docs/imputer.md gives the equations. Beside that path:

    traced.py        `predict`: the same path as a JAX function, for `jit`, `vmap` and `grad`
    forecast.py      fills from the past alone
    migration.py     opens model files of earlier formats
"""
