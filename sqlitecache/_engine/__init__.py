"""The way of a request, written once for threads and event loops. It does not know which store it has."""
