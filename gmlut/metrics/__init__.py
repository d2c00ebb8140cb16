"""Differentiable metrics in PyTorch."""
