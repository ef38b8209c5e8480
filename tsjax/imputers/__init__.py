"""Ways to fill gaps: baselines, the paper's autoencoder and the default imputer."""
