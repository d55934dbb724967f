"""Users, teams, API tokens and mail."""
