"""Choosing and sharing the processor. Nothing here decides a result beyond rounding."""
