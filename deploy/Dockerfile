# From the repository's root:  docker build -f deploy/Dockerfile -t REGISTRY/loopcast:0.3.3 .
# Ray needs the same Python patch release on every node.
FROM python:3.14.8-slim

# gensim and pyBigWig are compiled here, and KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends g++ zlib1g-dev libgomp1 wget && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /src/
COPY platform /src/platform
RUN export PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt \
  && pip install /src && python -m loopcast.install_gensim && rm -rf /src

RUN useradd --create-home --uid 1000 loopcast
USER 1000
WORKDIR /home/loopcast
# The user cannot write beside the installed package, where compiled kernels would go.
ENV NUMBA_CACHE_DIR=/tmp/numba
# With a URL, Ray's head reports that statistics are off.
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=none
CMD ["loopcast", "--help"]
