"""The public verbs. Each checks its input, builds a task graph, and runs it."""
