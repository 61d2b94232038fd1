"""The energy that ranks all hypotheses, and the score and confidence that follow from its terms."""
