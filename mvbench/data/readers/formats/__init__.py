"""Readers that parse each file format into `SourceTable` objects, without inferring roles."""
