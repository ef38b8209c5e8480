"""The `regression` and `anomalies` experts: each channel from related ones and from the cycles.

expert.py            The `regression` expert. Start here.
random_features.py   Its non-linear function.
band_gains.py        The filter on that function's output.
anomalies.py         The `anomalies` expert: the same regression, with the cycle taken off.
settings.py          The tuned numbers.
"""
