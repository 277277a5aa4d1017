"""Translations between LangChain's prompts and generations and the cache's questions and values."""
