"""Training the default matcher's prior on generated shapes."""
