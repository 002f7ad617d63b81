"""Compositions and sampling weights: detection, parsing and validation."""
