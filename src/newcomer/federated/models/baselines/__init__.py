"""The eight federated baselines of FR-CSU's paper."""
