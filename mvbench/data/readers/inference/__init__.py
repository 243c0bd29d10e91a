"""Infers the roles, orientation and sample ids of the tables in a user's files."""
