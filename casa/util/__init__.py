"""Plumbing that knows nothing of motion."""
