"""The estimator of Yang et al. (2014, eq. 9): a lasso regression of each node on the others."""
