"""Classifiers of series: ours, which takes gaps, and the fitting of any network."""
