"""From a model to draws, a reference and a verdict. Results are enums and numbers."""
