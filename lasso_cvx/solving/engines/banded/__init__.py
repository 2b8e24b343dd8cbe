"""Engines for a signal under a banded penalty. They work in the user's units, in linear memory."""
