"""Training data: batches, their loader and the pixel cache."""
