"""The files that hold a table, and drawn photos."""
