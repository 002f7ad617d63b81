"""Estimates of latent variables, drawn before sampling: composition offsets and hidden factors."""
