"""What every route of the API shares: errors, throttles, ETags, idempotency and its docs."""
