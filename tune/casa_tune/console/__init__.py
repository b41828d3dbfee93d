"""What every command prints on stderr, and its exit status."""
