"""The Markov chain that fits the regressions. `docs/sampler.md` states the algorithm."""
