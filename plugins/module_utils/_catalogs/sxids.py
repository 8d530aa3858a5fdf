"""NVSwitch error codes, as the Fabric Manager User Guide classes them.

The log line names the error and says whether it was fatal, so only the classes are needed here.
"""

from __future__ import annotations

# The whole fabric is down, whatever the line says.
HOST_RESTART = frozenset([12020, 22003, 22011, *range(23001, 23018)])
BOARD_RESET = frozenset([10003])

# fmt: off
FATAL = frozenset([
    11001, 11009, 11013, 11018, 11019, 11020, 12001, 12002, 12022, 12024, 12025, 12026, 12027, 12030, 12031, 12032,
    14017, 15001, 15006, 15009, 15010, 15012, 15013, 19047, 19048, 19054, 19056, 19058, 19060, 19061, 19063, 19064,
    19066, 19067, 19069, 19070, 20034, 22012, 24004, 24005, 24006, 24007,
])
# Corrected by the switch itself.
HARMLESS = frozenset([
    11012, 11021, 11022, 11023, 12021, 12023, 15008, 15011, 19049, 19055, 19057, 19059, 19062, 19065, 19068, 19071,
    20001, 22013, 24001, 24002, 24003,
])
# fmt: on

# Not fatal, yet they stall traffic, report heat or a bad connection, or come before a fatal error.
NOTABLE = frozenset([10001, 10002, 10004, 10005, 11004, 12028, 19084, 20012])
