"""Checks of an installation: `casa doctor`, or `python -m casa.doctor` with only the method."""
