# Build from the repository's root: docker build -f docker/Dockerfile .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY openhail_core openhail_core
COPY server server
COPY client client
COPY rail rail
COPY cli cli
COPY configs configs
COPY data data
RUN python3 -m venv /opt/openhail/venv \
    && /opt/openhail/venv/bin/pip install --quiet --no-cache-dir --constraint requirements.lock .
# Every kind of engine, and Manhattan's fastest paths.
RUN NUMBA_CACHE_DIR=/opt/openhail/kernels /opt/openhail/venv/bin/openhail compile

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home openhail && install -d -o openhail /state
COPY --from=build /opt/openhail/venv /opt/openhail/venv
# Writable, for other cities' paths, and since a processor unlike the builder's compiles anew.
COPY --from=build --chown=10001 /opt/openhail/kernels /opt/openhail/kernels
ENV PATH=/opt/openhail/venv/bin:$PATH NUMBA_CACHE_DIR=/opt/openhail/kernels
USER openhail
VOLUME /state
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=180s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
CMD ["openhail", "serve", "--host", "0.0.0.0", "--state-dir", "/state"]
