"""Ways to fill gaps in arrays. The three are independent of each other:

baselines.py   Fills that need no training, such as a straight line.
autoencoder/   The paper's method, in pure JAX. Start at `filling.py`.
default/       The most accurate one, behind `tsjax.fit` and `tsjax.fill`. Start at `model.py`.
"""
