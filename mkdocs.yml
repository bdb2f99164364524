# Build with `mkdocs build`; any warning fails it. docs/site.py adds the front page and the API reference.
site_name: uavlai
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks: [docs/site.py]
exclude_docs: |
  *.py
  __pycache__
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false }
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            merge_init_into_class: true
            inherited_members: true
            heading_level: 3
