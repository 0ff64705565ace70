"""The main job: photos to a table that a later run continues."""
