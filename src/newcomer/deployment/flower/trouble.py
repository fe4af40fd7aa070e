"""Why a SuperNode could not connect, as its exit status."""

from enum import IntEnum

UNKNOWN_KEY = "This key is not one of the federation's."


class Trouble(IntEnum):
    UNREACHABLE = 70
    KEY_IN_USE = 71
    WRONG_KEY = 72
    WRONG_CERTIFICATE = 73
    WRONG_ADDRESS = 74
    WRONG_CLOCK = 75
