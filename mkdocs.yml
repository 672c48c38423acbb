site_name: fieldwise
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [style.css]
hooks: [scripts/manual_pages.py]
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            force_inspection: true # since shared keywords are spelt out at import
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
nav:
  - index.md
  - gallery.md
  - Tutorials: [tutorials/flood.md, tutorials/nuclei.md, tutorials/field.md]
  - Basics: [options.md, noise.md, reading.md, files.md, scale.md, glossary.md]
  - Radar: [backscatter.md, water.md, change.md, zonal.md, polarimetry.md, unwrapping.md, height.md]
  - Any image:
      - analyze.md
      - denoising.md
      - series.md
      - deblurring.md
      - segmentation.md
      - objects.md
      - lines.md
      - classification.md
      - learning.md
  - Applications: [tissue.md, histology.md, endoscopy.md, watermark.md, signs.md]
  - Models: [fields.md, gibbs.md, inverse.md, methods.md]
  - Reference: [library.md, command-line.md, classifier-format.md, network-format.md, speed.md, benchmarks.md, architecture.md]
