site_name: Parlour
site_dir: build/docs
use_directory_urls: false
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: material
  font: false
  palette: {primary: teal}
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
hooks: [scripts/docs_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, train]
          options: {show_source: false, show_root_heading: true, show_root_full_path: false, heading_level: 3}
nav:
  - Quick start: index.md
  - The games:
      - games/index.md
  - environments.md
  - agents.md
  - history.md
  - language-models.md
  - training.md
  - strength.md
  - solving.md
  - rankings.md
  - leaderboard.md
  - playing.md
  - own-games.md
  - libraries.md
  - performance.md
  - architecture.md
  - api.md
