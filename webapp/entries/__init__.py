"""What people enter (agents and files), and the runs and grades that come of it."""
