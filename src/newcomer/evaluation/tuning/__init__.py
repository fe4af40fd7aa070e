"""A search for a model's best settings, by Optuna, that never sees what `evaluate` holds out."""
