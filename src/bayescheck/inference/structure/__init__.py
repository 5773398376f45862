"""The structure of a user's model: which unknowns can be summed or integrated out, and how."""
