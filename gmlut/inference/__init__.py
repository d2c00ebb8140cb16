"""Prediction for arrays, tensors and files."""
