"""The default model: candidates from live and fitted sources, ordered by a learned ranker."""
