"""Finding and coding main characters by how they appear. It identifies nobody."""
