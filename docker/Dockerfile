# Build from the repository's root:  docker build -f docker/Dockerfile -t roadstream .
FROM python:3.14-slim
# rasterio's wheel links against the system's expat.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 && rm -r /var/lib/apt/lists
COPY . /source
RUN pip install --no-cache-dir /source && useradd --create-home roadstream
USER roadstream
ENV ROADSTREAM_HOME=/home/roadstream/map
VOLUME /home/roadstream
EXPOSE 8000
ENTRYPOINT ["roadstream"]
CMD ["up", "--host", "0.0.0.0"]
