"""Running a hostile image on a competition. docs/sandbox.md describes the design."""
