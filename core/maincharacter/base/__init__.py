"""Plumbing that knows nothing of photos or people."""
