# From the repository's root:  docker build -f deploy/Dockerfile -t daskgraph:0.3.0 .
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
COPY pyproject.toml README.md /source/
COPY daskgraph /source/daskgraph
COPY deploy/entrypoint deploy/compile_kernels.py /opt/daskgraph/bin/
ENV PATH=/opt/daskgraph/bin:$PATH
RUN python3 -m venv /opt/daskgraph \
    && pip install --no-cache-dir "/source[files,plots,s3]"
RUN entrypoint sh -c 'python /opt/daskgraph/bin/compile_kernels.py \
    && cp -R "$NUMBA_CACHE_DIR" /opt/daskgraph/kernels' \
    && chmod -R a+rX /opt/daskgraph

FROM ${BASE}
COPY --from=build /opt/daskgraph /opt/daskgraph
ENV PATH=/opt/daskgraph/bin:$PATH MPLCONFIGDIR=/tmp/matplotlib
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["entrypoint"]
CMD ["daskgraph", "--help"]
