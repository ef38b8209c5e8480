"""The generated series on which the default imputer's stacker is trained."""
