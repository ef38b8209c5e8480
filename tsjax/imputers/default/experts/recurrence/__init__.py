"""The `long recurrence` and `short recurrence` experts: a Gaussian made from nearest neighbours.

expert.py         Fits and predicts, window by window. Start here.
candidates.py     The windows to search: training windows, and shifted or stretched copies.
search.py         Finds a window's nearest neighbours among them.
conditioning.py   Makes a Gaussian from the neighbours, and conditions it on the readings.
settings.py       The tuned numbers.
"""
