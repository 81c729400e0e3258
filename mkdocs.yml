site_name: ardask
strict: true
use_directory_urls: false  # so that the built site also opens from the disk
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
nav:
  - index.md
  - Learn:
      - installing.md
      - tutorial.md
      - concepts.md
      - choosing.md
      - data.md
      - recipes.md
  - Catalogues:
      - inputs.md
      - grids.md
      - regions.md
      - Schemes: schemes.md
      - climatology.md
      - several.md
      - catalogue.md
      - sites.md
      - ensembles.md
      - pictures.md
  - Without winds:
      - features.md
      - training.md
      - detection.md
      - comparison.md
      - filling.md
  - Running:
      - stores.md
      - clusters.md
      - speed.md
  - Reference:
      - api.md
      - references.md
      - architecture.md
