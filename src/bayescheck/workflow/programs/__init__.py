"""What the workflows need of a user's own model."""
