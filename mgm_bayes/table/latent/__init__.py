"""What a table stores of its compositions and hidden factors, and how it encodes parts."""
