FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates node-corepack \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home app \
 && install -d -o app -g app -m 0750 /app
WORKDIR /app
USER app
COPY --chown=app:app --chmod=0640 package.json package-lock.json ./
# The files get their owner and mode as they are made, so there is nothing to repair.
RUN umask 027 && corepack npm ci --no-audit --no-fund
