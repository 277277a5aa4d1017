"""Figures, alerts, the HTML page, replay and files of questions. Nothing here knows of click."""
