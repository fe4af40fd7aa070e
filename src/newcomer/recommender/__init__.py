"""From ids to lists, once for every model. `pipeline.py` is the place to start."""
