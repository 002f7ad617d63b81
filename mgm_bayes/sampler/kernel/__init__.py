"""The compiled transition kernel. Python allocates its arrays, and calls it once per block."""
