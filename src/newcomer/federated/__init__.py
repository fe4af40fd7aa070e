"""Learning from clients that keep their data: rounds, aggregation, privacy, the simulator."""
