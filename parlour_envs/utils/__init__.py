"""Small helpers that know nothing about card games: files, imports, threads and checks on arguments."""
