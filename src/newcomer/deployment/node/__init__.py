"""The side that holds some users' histories."""
