"""The page of `mvbench cluster --report`: one HTML file, without scripts or external resources."""
