"""What each `maincharacter label-studio` command does with its options, in a module of its name."""
