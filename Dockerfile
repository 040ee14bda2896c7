# Two images: `service` and `worker`. For a vendor's worker, set BASE to a Debian or Ubuntu image
# that has the vendor's SDK and Python 3.11 or newer.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home kernelgate \
    && install -d -o kernelgate -m 700 /var/lib/kernelgate /run/kernelgate-token \
    && python3 -m venv --system-site-packages /opt/kernelgate
ENV PATH=/opt/kernelgate/bin:$PATH
WORKDIR /var/lib/kernelgate

FROM base AS service
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[postgres,s3]"
ENV KERNELGATE_HOME=/var/lib/kernelgate
USER kernelgate
EXPOSE 8000
CMD ["kernelgate", "up", "--host", "0.0.0.0", "--workers", "0"]

FROM base AS worker
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ git-lfs make \
    && rm -rf /var/lib/apt/lists/*
# The frameworks to install, such as "paddle,torch". Leave it empty where BASE has its own.
ARG EXTRAS=
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}"
USER kernelgate
CMD ["kernelgate", "worker", "--help"]
