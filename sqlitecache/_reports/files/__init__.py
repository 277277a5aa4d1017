"""Files of questions: one reader, and what `import`, `export` and `replay` do with it."""
