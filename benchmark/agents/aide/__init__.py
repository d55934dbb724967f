"""The build context of the AIDE agent."""
