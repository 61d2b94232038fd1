"""The training of the network that corrects the fine map."""
