site_name: daskgraph
strict: true
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Tutorials: [tutorials/bulk.md, tutorials/single-cell.md, tutorials/coming-from.md]
  - Guides:
      - guides/input.md
      - guides/results.md
      - guides/structure.md
      - guides/modules.md
      - guides/groups.md
      - guides/report.md
      - guides/laptop.md
      - guides/clusters.md
      - guides/slurm.md
      - guides/kubernetes.md
      - guides/storage.md
      - guides/monitoring.md
  - Reference:
      - reference/usage.md
      - reference/api.md
      - reference/variables.md
      - reference/formats.md
      - reference/data.md
      - reference/development.md
  - Method: [method/method.md, method/accuracy.md, method/speed.md]
