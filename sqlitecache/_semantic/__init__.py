"""Reuse across wordings: the embedder, the neighbours' vote, its risk, and the near-miss guard."""
