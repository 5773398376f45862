"""The public constructors: from a table and options to a model, and an account of what was read."""
