"""Code that several baselines share."""
