"""From raw joints to the model's input."""
