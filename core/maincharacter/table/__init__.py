"""The people table: its columns, its roles, and people's corrections of them."""

from maincharacter.table.columns import codebook

__all__ = ["codebook"]
