"""How well a language model knows a competition, and whether scores follow that."""
