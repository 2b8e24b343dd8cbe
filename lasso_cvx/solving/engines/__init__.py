"""The methods that solve a problem on a working set. `solving.plan` chooses among them."""
