"""Tables and figures in the layout of a paper's experiments section."""
