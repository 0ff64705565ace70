"""Predictions for tasks, and refitting the profile that gives them."""
