"""What the lists earn: a log of them, the events credited to them, tests, and the report."""
