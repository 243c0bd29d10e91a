"""Runs an external program as a method."""
