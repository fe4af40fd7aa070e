"""A fit's tasks on a Dask cluster. It needs the extra `cluster`."""
