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
  omitted_files: warn
nav:
  - Home: index.md
  - Worked routes:
      - A breeding trial: route-breeding.md
      - A field map: route-field.md
      - An LAI study: route-lai.md
      - Installing, words and more examples: guide.md
  - What goes in:
      - inputs.md
      - rasters.md
      - cameras.md
      - tables.md
      - grid.md
      - spectra.md
  - Measuring:
      - settings.md
      - outputs.md
      - indices.md
      - examples.md
      - season.md
      - map.md
  - Analysing:
      - trial.md
      - models.md
      - bands.md
  - Looking at results:
      - qgis.md
      - report.md
      - view.md
  - Methods and evidence:
      - methods-rgb.md
      - methods-cube.md
      - methods-lidar.md
      - methods-surface.md
      - methods-shift.md
      - accuracy.md
      - speed.md
      - simulation.md
  - Programming:
      - python.md
      - reference.md
      - developing.md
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
