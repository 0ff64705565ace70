"""Comparing results with labels, and annotators with each other. Nothing here touches pixels."""
