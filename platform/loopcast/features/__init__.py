"""From sequences to arrays."""
