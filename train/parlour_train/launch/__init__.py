"""Starts and resumes runs of the algorithms in `learners/`, one at a time or as a sweep."""
