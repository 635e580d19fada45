ARG BASE_IMAGE=base
# A stage of its own, so that a base can be tried without installing the agent.
FROM ${BASE_IMAGE} AS state
USER root
# Cheap on the current layout. Only a legacy base pays for migration and a recursive repair.
RUN --mount=type=bind,source=openclaw/state,target=/mnt python3 -IB /mnt/prepare.py

FROM state
# npm ci stops if this is not the version in the lock file.
ARG OPENCLAW_VERSION=2026.9.6
# Of all the install scripts only OpenClaw's own runs: the CLI would otherwise try to
# finish its installation at run time, in a folder that it cannot write to.
RUN --mount=type=bind,source=openclaw/package-lock.json,target=/mnt/package-lock.json \
    export NODE_DISABLE_COMPILE_CACHE=1 \
 && install -D -m 0644 /mnt/package-lock.json /opt/openclaw/package-lock.json \
 && cd /opt/openclaw \
 && echo "{\"dependencies\": {\"openclaw\": \"${OPENCLAW_VERSION}\"}}" > package.json \
 && npm ci --omit=dev --ignore-scripts --no-audit --no-fund \
 && node node_modules/openclaw/scripts/postinstall-bundled-plugins.mjs \
 && ln -s /opt/openclaw/node_modules/openclaw/openclaw.mjs /usr/local/bin/openclaw

COPY --chmod=0444 openclaw/agent.json /usr/local/lib/sandbox/
ENV OPENCLAW_NO_AUTO_UPDATE=1 OPENCLAW_DISABLE_BONJOUR=1 OPENCLAW_NO_RESPAWN=1
USER sandbox
CMD ["openclaw", "gateway", "run"]
