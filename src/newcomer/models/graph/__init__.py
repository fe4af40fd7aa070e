"""The graph neural networks GInRec, GraphSAGE and PinSAGE, and what they share."""
