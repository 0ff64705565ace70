"""The FiftyOne plugin of maincharacter."""
