"""Stand-ins for the clock, the model and the embedder."""

import re
import zlib

import numpy as np


class Clock:
    def __init__(self, now=1_800_000_000.0):
        self.now = now

    def __call__(self):
        return self.now


class Model:
    """Gives `reply`, or `reply(text)` if that is a function, and records what it was asked."""

    def __init__(self, reply="an answer"):
        self.reply = reply
        self.asked = []

    def __call__(self, text):
        self.asked.append(text)
        return self.reply(text) if callable(self.reply) else self.reply

    async def acall(self, text):
        return self(text)


class WordEmbedder:
    """Texts are as close as the words they share, whatever their order."""

    def __init__(self, name="words"):
        self.name = name
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        vectors = np.zeros((len(texts), 256))
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text):
                vector[zlib.crc32(word.encode()) % 256] += 1
        return vectors


class FlatEmbedder:
    """Gives every text the same vector, so that only the gates keep answers apart."""

    name = "flat"

    def embed(self, texts):
        return np.ones((len(texts), 8))
