"""Classifiers of series.

`model.py` holds `fit_classifier` and `classify`, which take series with gaps. Data goes through
`inputs`, `filling`, `extractor` (with `series_features` and `image_features`) and `ridge`.
`network.py` stands apart: it trains a neural network, such as the paper's CNN, on complete inputs.
"""
