"""Sweeps that run as a job on a cluster, away from the command that started them."""
