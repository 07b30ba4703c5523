"""The result: its variables, its store, and the tables made from it."""
