"""Descriptions of each cluster, and measures of its reliability."""
