"""Public data sets' own layouts, read as the five tables of a data folder."""
