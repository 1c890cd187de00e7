# loopcast with every model, from a checkout:
#
#   conda env create --file environment.yml && conda activate loopcast
#
# conda-forge has gensim built for Python 3.14, so `python -m loopcast.install_gensim` is not needed.
name: loopcast
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - gensim>=4.4
  - numpy>=2.5
  - scipy>=1.18
  # pip compiles pyBigWig, which has neither a wheel for Python 3.14 nor a conda-forge package.
  - c-compiler
  - zlib
  - pip
  - uv # micromamba installs the pip section with it
  - pip:
      - .
