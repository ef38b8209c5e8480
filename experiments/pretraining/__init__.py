"""Trains the default imputer's stacker on generated series. Data goes through these files:

signals.py             Random noises, drifts, events and cycles.
tables.py, aligned.py  Tables and collections that are made of them.
problems.py            Training series, and series with gaps to fill.
cases.py               The experts' estimates for one problem.
dataset.py             The stacker's inputs and targets, cached on disk, and random crops.
training.py            The initial weights, and the training.
"""
