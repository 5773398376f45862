"""A result as terminal text, HTML, JSON and an ArviZ tree. No statistics are decided here."""
