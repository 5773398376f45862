"""What every other part uses: parameter layout, distributions, expressions and errors."""
