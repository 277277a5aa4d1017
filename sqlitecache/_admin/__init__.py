"""What an operator does: correct, explain, import, export and replay."""
