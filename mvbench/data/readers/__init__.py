"""Readers for users' files and for DataFrames, AnnData and MuData.

`formats` parses each file into named `SourceTable` objects. `inference` then determines each
table's role, orientation and sample ids, in the same way for all formats.
"""
