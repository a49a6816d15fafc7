"""Runs jobs in this process, on local cores or on Ray, and stops them cleanly."""
