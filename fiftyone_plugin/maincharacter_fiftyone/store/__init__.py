"""All reading and writing of FiftyOne's database."""
