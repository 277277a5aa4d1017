"""Thin translations from other libraries' calls to the request path."""
