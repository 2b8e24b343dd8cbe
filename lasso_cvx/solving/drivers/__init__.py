"""The loops around the engines: over working sets, budgets, knots and reweightings."""
