"""Clients, worker checks, progress, checkpoints and costs."""
