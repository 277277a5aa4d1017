"""Caching for the OpenAI and Anthropic clients, at the point where they send an HTTP request."""
