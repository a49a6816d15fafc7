"""File formats: reading the TOML and JSON that people write, and writing tables, charts and shell commands."""
