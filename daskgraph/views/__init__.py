"""What is read from a result: tables, files for other programs, plots and the report."""
