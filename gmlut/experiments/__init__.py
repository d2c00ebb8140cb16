"""Workflows that combine training, prediction and scoring."""
