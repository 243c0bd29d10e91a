"""The command-line interface: one module for each command, a thin wrapper of `mvbench.api`."""
