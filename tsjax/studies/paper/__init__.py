"""The paper's experiments. Start at `imputation`, the main one: load, train, fill, score.

`autoencoders` trains the networks and `scoring` hides cells and scores the fills, for all of them.
The others are:

    reproduction     Tables 1 to 3 and the figures
    classification   Table 4, with the `treatments` of gaps that it compares
    ablation         a grid over any settings
    improvement      from the paper's autoencoder to the improved one, a switch at a time
    blending         whether that one would add anything to the default imputer
"""
