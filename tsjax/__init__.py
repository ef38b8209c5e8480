"""Fill gaps in time series, and turn series into images.

The public names are listed in `__init__.pyi` and load on first use, so that a program which only
makes images does not wait for Flax, pandas or matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
