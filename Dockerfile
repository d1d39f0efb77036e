# A worker for Dataflow, Flink, Spark or Dask. See docs/clusters.md. The versions are those of uv.lock.
ARG PYTHON=3.14
ARG BEAM=2.79.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM} AS beam

# This image has compilers for the interpreter and for pycld2, which has no wheel for Python 3.14.
FROM python:${PYTHON}-trixie AS build
WORKDIR /opt/pagequarry
# Beam's entry point uses the system interpreter, so the packages are installed there.
ARG UV_PROJECT_ENVIRONMENT=/usr/local UV_COMPILE_BYTECODE=true UV_NO_CACHE=true
RUN python -m pip install --no-cache-dir uv==0.14.1
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --inexact --all-extras --no-install-project
COPY README.md LICENSE setup.py ./
COPY pagequarry pagequarry
COPY pipelines pipelines
COPY schemas schemas
COPY transforms transforms
RUN uv sync --frozen --inexact --all-extras --no-editable

FROM python:${PYTHON}-slim-trixie
# Debian's names for Tesseract's languages. The engine itself comes with tesserocr.
ARG LANGUAGES="eng"
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-dejavu-core $(printf 'tesseract-ocr-%s ' $LANGUAGES) \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local /usr/local
COPY --from=beam /opt/apache/beam /opt/apache/beam
ENTRYPOINT ["/opt/apache/beam/boot"]
