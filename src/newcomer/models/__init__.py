"""One file a model, or a folder where it has several jobs. `registry` lists them."""
