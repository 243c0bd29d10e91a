"""The methods that multi-view clustering papers compare with, in one directory for each paper."""
