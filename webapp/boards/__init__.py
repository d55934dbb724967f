"""Standings, and the boards that show them."""
