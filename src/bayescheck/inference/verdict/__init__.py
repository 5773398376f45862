"""Whether the chains mixed, and whether they agree with the reference."""
