"""Validated data, the terms of a problem, and the problem itself."""
