# The HTTP service. docs/deployment.md shows how to run it.

FROM python:3.13-slim AS build
ARG EXTRAS=server,align,postgres
WORKDIR /source
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY src src
# pyproject.toml states the versions. The image has no compiler, so only wheels are taken.
# hadolint ignore=DL3013
RUN python -m venv /opt/voxfuse \
    && /opt/voxfuse/bin/pip install --no-cache-dir --only-binary :all: ".[${EXTRAS}]"
# This compiles the kernels for the image. numba reads them only from a folder that it can write,
# where it also compiles them again for another kind of processor.
COPY examples examples
# The service then needs no network.
ENV VOXFUSE_MODELS=/opt/voxfuse/models
RUN /opt/voxfuse/bin/voxfuse systems fetch
RUN NUMBA_CACHE_DIR=/tmp/cache/numba /opt/voxfuse/bin/voxfuse compare examples/john-1.flac examples/john-2.flac

FROM python:3.13-slim
# The program stays root's, so the service can change nothing but its data.
COPY --from=build /opt/voxfuse /opt/voxfuse
COPY --from=build --chown=10001:10001 /tmp/cache /tmp/cache
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin voxfuse \
    && install --directory --owner 10001 --group 10001 --mode 700 /data
ENV PATH=/opt/voxfuse/bin:$PATH \
    VOXFUSE_DATA=/data \
    VOXFUSE_MODELS=/opt/voxfuse/models \
    VOXFUSE_STORE=/data/speakers.db \
    XDG_CACHE_HOME=/tmp/cache
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["voxfuse"]
# Docker logs the output even if it is a terminal.
CMD ["serve", "--host", "0.0.0.0", "--no-first-key"]
