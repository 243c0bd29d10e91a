"""The Python function of each command, and the result classes that they return."""
