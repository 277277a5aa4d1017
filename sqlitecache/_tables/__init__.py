"""Read and write the files of questions that users bring. Nothing here knows of the cache."""
