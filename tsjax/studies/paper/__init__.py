"""The paper's experiments. Start at `imputation`, the main one: load, train, fill, score.

`autoencoders` trains the networks and `scoring` hides cells and scores the fills, for all of them.
`reproduction` (Tables 1 to 3), `classification` (Table 4, with its `treatments`), `ablation`,
`improvement` and `blending` are the others.
"""
