"""What a small network, trained on generated shapes, expects of a map."""
