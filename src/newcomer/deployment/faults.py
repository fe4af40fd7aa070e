"""What goes wrong with one node, and need not stop the others."""


class NodeFaultError(Exception):
    """Its text follows the node's name, as in "node-2 is left out: its sum is not finite"."""
