# Build from the repository's root:
#   docker build -f docker/Dockerfile -t roadstream .
#   docker build -f docker/Dockerfile -t roadstream:cuda --target cuda .
FROM python:3.14-slim AS base
# rasterio's wheel links against the system's expat. tini reaps a dead PostgreSQL, which cannot restart until then.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 tini && rm -r /var/lib/apt/lists \
    && useradd --create-home --uid 1000 roadstream
ENV ROADSTREAM_HOME=/home/roadstream/map PIP_NO_CACHE_DIR=1
WORKDIR /home/roadstream
VOLUME /home/roadstream
EXPOSE 8000
ENTRYPOINT ["tini", "--", "roadstream"]
CMD ["up", "--host", "0.0.0.0"]

# The wheels bring CUDA's libraries. The host needs only the driver and the NVIDIA Container Toolkit.
FROM base AS cuda
RUN --mount=target=/source,rw pip install '/source[cuda]'
USER 1000

FROM base AS cpu
# PyPI's PyTorch would bring gigabytes of CUDA.
RUN pip install torch --index-url https://download.pytorch.org/whl/cpu
RUN --mount=target=/source,rw pip install /source
USER 1000
