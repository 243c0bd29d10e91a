"""Verification of stored runs, the rules for ranking them, and the ranking tables."""
