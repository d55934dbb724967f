"""What the apps share: storage, background work, and helpers for views, forms and the API."""
