FROM debian:trixie-slim
ENV COREPACK_HOME=/opt/corepack
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates node-corepack
WORKDIR /app
COPY package.json package-lock.json ./
RUN corepack npm ci --no-audit --no-fund
# Too late: the layers above still hold all of this.
RUN rm -rf /root/.npm /var/lib/apt/lists/*
