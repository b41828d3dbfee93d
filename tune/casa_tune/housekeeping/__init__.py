"""What a store holds, and what can be freed."""
