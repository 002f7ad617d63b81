"""Rows that belong to subjects, or follow one another in time."""
