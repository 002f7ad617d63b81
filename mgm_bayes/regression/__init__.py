"""The model: each node's terms, their priors, and what estimates of them look like."""
