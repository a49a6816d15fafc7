"""A game as text: prompts for language models, and the moves that they or people write."""
