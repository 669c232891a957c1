"""The short-term memory: hidden Markov models learned by Bayesian model merging."""
