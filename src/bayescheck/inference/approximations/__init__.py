"""The modes of a density, and mixtures of Student-t distributions fitted to it."""
