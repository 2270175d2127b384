site_name: widemargin
site_description: Fast, exact support vector machines with certificates and string kernels
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
exclude_docs: "*.py"
extra_css: [manual.css]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            # A class's docstring lists its fitted attributes, so their properties are left out.
            filters: ["!^_", "!_$"]
            extensions: [docs/shared_docstrings.py]
            docstring_style: numpy
            heading_level: 2
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false  # The keywords of train are not in its source.
nav:
  - index.md
  - Guides:
      - installing.md
      - tables.md
      - scikit-learn.md
      - sequences.md
      - genomes.md
      - theory.md
  - Topics:
      - machines.md
      - probabilities.md
      - kernels.md
      - string-kernels.md
      - linear.md
      - tuning.md
      - decisions.md
      - few-rows.md
      - kernel-auto.md
      - explaining.md
      - serving.md
      - interop.md
      - cluster.md
  - Look-up:
      - reference.md
      - command.md
      - differences.md
      - model-format.md
      - limits.md
      - performance.md
      - results.md
      - architecture.md
