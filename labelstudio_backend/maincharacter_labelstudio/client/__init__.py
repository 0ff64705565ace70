"""Talking to Label Studio, and fetching the images that its tasks name."""
