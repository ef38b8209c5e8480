"""From the experts' estimates to quantiles for each cell, by stacked generalisation.

To fill, data goes through:

    ensemble.py       runs the experts
    skill.py          each expert's expected error at each cell
    blending.py       their weighted mean, the blend
    features.py       the inputs of the stacker
    stacker.py        a network that corrects the blend, and gives the quantiles in quantiles.py

To fit those:

    holdout.py        hides readings from the experts, in the patterns of gap_patterns.py
    examples.py       packs the results into training examples for the stacker
    loss.py           the stacker's loss
    tuning.py         fine-tunes the stacker on the user's data
"""
