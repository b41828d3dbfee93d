"""Running a plan's jobs on Ray Tune. Only this package and `search` import Ray."""
