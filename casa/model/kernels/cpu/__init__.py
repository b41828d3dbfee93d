"""Kernels for the CPU. Each is single-threaded and frees the GIL: threads take whole shards."""
