"""What fitting and evaluation both need: holding out, rehearsing, losses and metrics."""
