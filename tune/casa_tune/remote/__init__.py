"""Sweeps that run as a job on a cluster, away from the command that started them.

The plan and the data travel through the storage, so neither their size nor a `.gitignore` matters.
"""
