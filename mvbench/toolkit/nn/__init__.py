"""Building blocks for methods that use torch."""
