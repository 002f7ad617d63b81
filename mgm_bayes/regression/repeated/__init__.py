"""The regressions of repeated measures: within an occasion, across a lag, between subjects."""
