"""Networks, each behind a small protocol."""
