FROM debian:trixie-slim
ENV COREPACK_HOME=/opt/corepack
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates node-corepack \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY package.json package-lock.json ./
# Layerproof puts npm's cache on a mount, so there is nothing to delete.
RUN corepack npm ci --no-audit --no-fund
