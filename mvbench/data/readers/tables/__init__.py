"""Parsing of a grid of cells into a `SourceTable`: header, ids, numeric and text columns."""
