# Build from the project's root: docker build -f docker/Dockerfile -t crystalkin .
FROM python:3.12-slim-bookworm

# The libraries that pygraphviz's wheel links to and does not bring.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/crystalkin
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt ".[amcsd,dask]" \
    && useradd --create-home crystalkin

USER crystalkin
WORKDIR /home/crystalkin
ENTRYPOINT ["crystalkin"]
CMD ["--help"]
