"""What `medalboard doctor` looks at. Nothing here changes a site."""
