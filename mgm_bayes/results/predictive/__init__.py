"""Each column given the others, on fitted or new rows."""
