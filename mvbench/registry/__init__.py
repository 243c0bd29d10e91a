"""Plugin discovery, and the resolution of method and dataset names."""
