"""PinSAGE: graph convolutions over the items that are liked together."""
