"""Agents at the table together: seating, duplicate play, the schedule, jobs and statistics."""
