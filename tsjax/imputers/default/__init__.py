"""The default imputer. docs/imputer.md gives its equations; `model.py` is the place to start."""
