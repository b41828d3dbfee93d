"""The compiled loops and solvers behind the metrics. They take a moment to import."""
