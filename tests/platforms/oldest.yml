# The long-term QGIS with what Debian 12 would give it. The plugin's installer adds the rest.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - qgis=3.40
  - numpy=1.24
  - pip
  - pip:
      - charset-normalizer==3.0.1
      - jinja2==3.1.2
      - matplotlib==3.6.3
      - numpy==1.24.4
      - packaging==23.0
      - scipy==1.10.1
      # for the tests
      - hypothesis
      - pytest
