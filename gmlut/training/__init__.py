"""Settings, state and outputs of a training run, and the training loop for all models."""
