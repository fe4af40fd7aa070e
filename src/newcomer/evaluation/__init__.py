"""How well models serve newcomers: protocols, statistics, tuning and the report."""
