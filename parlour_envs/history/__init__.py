"""What each seat has witnessed: as data, as words, and as arrays."""
