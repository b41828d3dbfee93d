"""What joint names and positions tell of a body: its parts, sides, bones and axes."""
