"""What the App shows: the operators and the panel."""
