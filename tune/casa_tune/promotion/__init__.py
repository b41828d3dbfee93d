"""Promotion: a run becomes a registered model, if it passes the gate.

The store's `ledger` is the truth and MLflow's `registry` a view of it. `aliases` takes a candidate
through the `gate` and has its `package` checked before any alias moves.
"""
