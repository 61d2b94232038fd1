"""Ways to get new hypotheses from those at hand. The energy alone decides whether one is better."""
