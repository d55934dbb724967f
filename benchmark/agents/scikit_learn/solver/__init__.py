"""An agent for tabular and text competitions. It runs alone in its image: keep imports relative."""
