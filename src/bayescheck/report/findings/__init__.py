"""The workflows' numbers, as tables, charts and sentences."""
