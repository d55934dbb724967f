"""The `medalboard` command."""
