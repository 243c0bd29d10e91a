"""Stored runs: the record, the store directory, packs, and the selection of current runs."""
