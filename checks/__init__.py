"""What the tests and the benchmarks both need. It is not shipped in the wheel.

The checkers (`textbook`, `fenchel` and `last_digit`) share no code with the library. The other modules pose
problems to it and judge its answers, through its public names alone.
"""
