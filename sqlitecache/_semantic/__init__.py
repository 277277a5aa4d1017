"""Embedding, the comparison of wordings, and the methods of reuse. Nothing here knows of a store."""

import os

# onnxruntime reads this once, when it is imported, and nothing else stops all of its telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
