# `make docs` builds the site. docs/build_site.py adds the pages that are not files of docs/.
site_name: jaxaug
site_dir: build/site
use_directory_urls: false  # so that the site also opens from the disk
hooks: [docs/build_site.py]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: configs/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would come from a CDN
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: ["docs/build_site.py:AsImported"]
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - jaxaug: index.md
  - install.md
  - Data: [data.md, labels.md, image-files.md, loader.md, pairs.md, other-loaders.md]
  - Augmentation: [transforms.md, policies.md, targets.md, views.md, cameras.md, writing-transforms.md]
  - Training: [training.md, buckets.md, own-model.md, config.md]
  - API reference:
      - reference/jaxaug.md
      - reference/jaxaug.data.md
      - reference/jaxaug.ops.md
      - reference/jaxaug.pipeline.md
      - reference/jaxaug.train.md
  - More: [migrating.md, limits.md, performance.md, transform-speed.md, architecture.md, CONTRIBUTING.md, CHANGELOG.md]
