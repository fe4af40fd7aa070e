"""What fitting and evaluation need: splits, losses, metrics and the training loop."""
