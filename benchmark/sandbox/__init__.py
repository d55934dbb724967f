"""Running a hostile image on a competition. docs/security.md describes the design."""
