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
  # With the page's contents inside the left menu, there is room for wide tables.
  features: [toc.integrate, navigation.footer, content.code.copy]
extra_css: [manual.css]
markdown_extensions:
  - attr_list
  - def_list
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
hooks: [scripts/docs_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, train]
          options:
            docstring_style: google
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - Home: index.md
  - tutorial.md
  - concepts.md
  - glossary.md
  - benchmark.md
  - How-to guides:
      - guides/environments.md
      - guides/agents.md
      - guides/training.md
      - guides/looking-ahead.md
      - guides/own-network.md
      - guides/own-learner.md
      - guides/comparing.md
      - guides/reviewing.md
      - guides/leaderboard.md
      - guides/memory.md
      - guides/language-models.md
      - guides/text-env.md
      - guides/solving.md
      - guides/playing.md
      - guides/variants.md
      - guides/own-game.md
      - guides/partnership-game.md
      - guides/libraries.md
  - The games:  # scripts/docs_hooks.py adds a page for each game.
      - All the games: games/index.md
  - Reference:
      - reference/commands.md
      - reference/environments.md
      - reference/agents.md
      - reference/history.md
      - reference/language-models.md
      - reference/training.md
      - reference/matches.md
      - reference/judging.md
      - reference/leaderboards.md
      - reference/solving.md
      - reference/playing.md
      - reference/writing-games.md
      - reference/formats.md
      - reference/api.md
  - Results:
      - results/strength.md
      - results/leaderboard.md
      - results/speed.md
      - results/learning.md
      - results/looking-ahead.md
      - results/memory.md
      - results/exploitability.md
      - results/whist.md
      - results/statistics.md
      - results/judging.md
  - The project:
      - architecture.md
      - contributing.md
      - changelog.md
