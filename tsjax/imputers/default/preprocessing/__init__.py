"""What is done to a series before the experts see it, in this order:

    companions.py   adds channels that hold what a table's other series read
    sizes.py        rescales a series that is far larger or smaller than the training ones
    scaling.py      warps and standardises each channel
    faults.py       finds glitches and jumps
    baseline.py     estimates the level, the sum of the jumps and the trend, to take them off
    pipeline.py     applies the last two, and returns the window that the experts get

periods.py and bounds.py find the data's cycles and limits, once, during a fit. smoothing.py has
the moving means that these files, the experts and the stacker share.
"""
