"""Chains of sweeps: where they run, what is kept of them, and when they stop."""
