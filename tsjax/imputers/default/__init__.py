"""The parts of the default imputer, which works on a standardised `Tape`. `model` joins them."""
