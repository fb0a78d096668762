"""Each function sets a contender up, untimed, and returns its work: a call that says how many units it did.

They import what they need themselves, since a peer's environment and milrel's differ.
"""

from collections.abc import Callable

Work = Callable[[], int]
