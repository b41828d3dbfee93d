"""Where work runs: the GPU and its self-check, and helper processes. No part of a run's key."""
