"""Ridge maps, networks, losses, metrics and the training loop."""
