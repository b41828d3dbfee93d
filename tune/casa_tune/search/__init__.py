"""Hyperparameter search: Optuna proposes, ASHA prunes, and the best few are trained in full."""
