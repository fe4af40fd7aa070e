"""The default for ranking: many signals, and a ranker that learns when to trust which."""
