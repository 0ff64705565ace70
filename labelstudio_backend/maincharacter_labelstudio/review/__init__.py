"""Sending photos to annotators, and reading what they did."""
