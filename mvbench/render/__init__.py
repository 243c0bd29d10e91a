"""Tables, plots and pages. Renderers read stored runs and never fit a method."""
