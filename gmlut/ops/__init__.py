"""GMLUT's full-resolution operator: a PyTorch reference, a CPU kernel and a CUDA kernel.

These modules import only torch, NumPy and numba, and `cuda.core` on a GPU. `cpu` does not import torch.
"""
