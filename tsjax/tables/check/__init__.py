"""How far to trust the fills, by cross-validation on readings hidden in copies of the real gaps.

hiding     Chooses the readings to hide, in up to three folds.
trials     Fits one model without any of them, and fills one fold at a time, so that the table is
           not much gappier than it really is. `baselines` fill the same cells.
scoring    Averages the errors, weighted to match the real gaps.
"""
