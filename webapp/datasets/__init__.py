"""Getting competitions' data to the hosts that need it."""
