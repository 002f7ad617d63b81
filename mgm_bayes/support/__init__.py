"""Plumbing that any layer may use: files, labels and compiled programs."""
