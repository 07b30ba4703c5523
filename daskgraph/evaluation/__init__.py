"""Data with known edges, and how well a result finds them."""
