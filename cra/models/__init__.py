"""Learned functions: networks, and what stands between them and a task."""
