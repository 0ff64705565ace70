"""The Label Studio backend of maincharacter."""
