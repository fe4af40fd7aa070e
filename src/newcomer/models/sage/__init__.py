"""The network that GraphSAGE and PinSAGE share. They differ in graph, features and loss."""
