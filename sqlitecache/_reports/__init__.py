"""Statistics, alerts, metrics and the page. Nothing here writes."""
