"""What agents may reach: the operator's model providers and hosts, and owners' keys."""
