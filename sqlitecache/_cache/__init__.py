"""The request path, written once, with thin sync and async drivers."""
