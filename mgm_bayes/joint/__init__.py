"""A joint distribution with known parameters: whether it exists, and draws from it."""
