site_name: geovary
site_description: Where and when a relationship differs, and how sure we can be
strict: true
exclude_docs: "*.py"

validation:
  omitted_files: warn
  anchors: warn

theme:
  name: material
  font: false # the site asks nothing of the network
  features: [content.code.copy, navigation.sections, search.highlight, search.suggest]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: { permalink: true }

plugins:
  - search:
      # Also splits at dots and brackets, so that cross_validate is found in gv.cross_validate(fit).
      separator: '[\s\-,;:=~\[\]()"/]+|\.(?!\d)|&[lg]t;|&quot;'
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warnings: false, returns_multiple_items: false }
            docstring_section_style: list # a table would call the arguments that share a line "required"
            extensions: [docs/docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Tutorials:
      - A panel of areas: tutorial-panel.md
      - Disease mapping: tutorial-disease-mapping.md
      - Several diseases: tutorial-several-diseases.md
      - Weekly surveillance: tutorial-surveillance.md
      - A point survey: tutorial-survey.md
      - reading-a-map.md
      - coming-from.md
  - Data and models:
      - files.md
      - space-and-time.md
      - formulas.md
      - families.md
      - observations.md
      - lags.md
      - priors.md
      - joint-models.md
      - power.md
  - Answers:
      - results.md
      - prediction.md
      - risks.md
      - totals.md
      - checks.md
      - evidence.md
      - validation.md
      - figures.md
      - gallery.md
  - Running it:
      - command-line.md
      - app.md
      - chinese.md
      - mcmc.md
      - many-fits.md
  - Reference:
      - reference.md
      - glossary.md
      - mathematics.md
      - inference.md
      - performance.md
      - limits.md
      - model-file.md
      - architecture.md
