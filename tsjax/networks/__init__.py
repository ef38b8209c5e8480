"""The paper's networks, and one way to call them or your own.

`autoencoders` and `classifiers` are plain Flax, built from the blocks in `layers`. `calling` gives
Linen and NNX modules one interface. `cpu` only makes the blocks faster, and can be skipped.
"""
