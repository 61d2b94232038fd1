"""What goes into a model and what comes out: annotations, renders, predictions, scores and files."""
