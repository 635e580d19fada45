# Debian's Node is too old for the agents. It serves only to fetch the locked Node and npm.
FROM debian:trixie-slim AS node
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates node-corepack
WORKDIR /src
COPY base/node/package.json base/node/package-lock.json ./
RUN corepack npm ci --ignore-scripts --no-bin-links --no-audit --no-fund --no-update-notifier \
 && install -D node_modules/node-linux-*/bin/node /out/bin/node \
 && install -D -m 0644 node_modules/node-linux-*/LICENSE /out/share/doc/node/LICENSE \
 && install -d /out/lib/node_modules \
 && mv node_modules/npm /out/lib/node_modules/ \
 && chmod +x /out/lib/node_modules/npm/bin/*-cli.js \
 && ln -s ../lib/node_modules/npm/bin/npm-cli.js /out/bin/npm \
 && ln -s ../lib/node_modules/npm/bin/npx-cli.js /out/bin/npx

FROM debian:trixie-slim
# Python's byte code and useradd's dates follow this.
ARG SOURCE_DATE_EPOCH

# The tmpfs stops debconf from rewriting its database, which would hide Debian's large copy.
# The logs and ldconfig's cache differ from build to build.
RUN --mount=type=tmpfs,target=/var/cache/debconf \
    apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends --no-upgrade \
      ca-certificates procps python3 python3-venv socat util-linux \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/ldconfig/aux-cache \
      /var/log/apt/* /var/log/dpkg.log /var/log/alternatives.log

COPY --from=node /out/ /usr/local/

# The bundle's folder is made here because COPY --chmod would give it the files' mode.
RUN useradd --no-log-init --uid 1000 --user-group --home-dir /sandbox --shell /bin/bash sandbox \
 && useradd --no-log-init --uid 1001 --user-group --groups sandbox --home-dir /nonexistent --shell /usr/sbin/nologin gateway \
 && install -d -o sandbox -g sandbox -m 0750 /sandbox \
 && install -d -m 0755 /run/sandbox /usr/local/lib/sandbox

# Without --chmod, the checkout's umask would decide the modes.
COPY --chmod=0444 base/bundle/*.py /usr/local/lib/sandbox/
COPY --chmod=0755 base/bundle/sandbox-entrypoint /usr/local/bin/

ENV LANG=C.UTF-8 DO_NOT_TRACK=1 NPM_CONFIG_UPDATE_NOTIFIER=false PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /sandbox
USER sandbox
ENTRYPOINT ["/usr/local/bin/sandbox-entrypoint"]
CMD ["bash"]
