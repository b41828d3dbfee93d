"""Kernels for CUDA, in Triton. Every launch has a size that the host knows."""
