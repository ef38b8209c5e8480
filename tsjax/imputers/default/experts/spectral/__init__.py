"""The `spectrum` and `coherence` experts: stationary Gaussian processes, handled by FFTs.

expert.py           Fits the process, and predicts with it. Start here.
power_spectrum.py   Each channel's own spectrum.
coherence.py        The correlation between the channels, in each octave of frequency.
circulant.py        Lays a series on a circle, where the covariance is diagonal in frequency.
process.py          The process on one circle, conditioned on the readings
solvers.py          by conjugate gradients or by a direct solve.
adaptation.py       Adapts the coherence to each series.
settings.py         The tuned numbers.
"""
