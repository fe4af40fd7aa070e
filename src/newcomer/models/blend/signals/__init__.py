"""What the blend listens to. Each file holds one kind of signal, and `registry` lists them."""
