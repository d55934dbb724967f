"""What the apps share: background steps, request limits, API conventions, formatting."""
