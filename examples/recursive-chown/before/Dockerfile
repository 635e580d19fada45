FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates node-corepack \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home app
WORKDIR /app
COPY package.json package-lock.json ./
RUN corepack npm ci --no-audit --no-fund
# This copies every file into a second layer.
RUN chown -R app:app /app && chmod -R o-rwx /app
USER app
