"""The requirements on every method, and the checks of them that `mvbench check` runs."""
