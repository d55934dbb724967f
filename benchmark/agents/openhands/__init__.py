"""The build context of the OpenHands agent."""
