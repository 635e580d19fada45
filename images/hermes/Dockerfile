ARG BASE_IMAGE=base
FROM ${BASE_IMAGE}
USER root
# Python's byte code follows this.
ARG SOURCE_DATE_EPOCH

# pip stops if this is not the version in the lock file.
ARG HERMES_VERSION=0.19.0
# The stamp tells Hermes that it is part of an image, which turns its update check off.
RUN --mount=type=bind,source=hermes/requirements.txt,target=/mnt/requirements.txt \
    python3 -m venv /opt/hermes \
 && echo "hermes-agent==${HERMES_VERSION}" \
  | /opt/hermes/bin/pip install --require-hashes --only-binary :all: -r /mnt/requirements.txt -c /dev/stdin \
 && echo docker > /opt/hermes/lib/python3.13/site-packages/.install_method \
 && ln -s /opt/hermes/bin/hermes /usr/local/bin/hermes

ARG AGENT_BROWSER_VERSION=0.26.0
# The package holds a program for each of seven platforms, and one is kept.
RUN --mount=type=bind,source=hermes/package-lock.json,target=/mnt/package-lock.json \
    export NODE_DISABLE_COMPILE_CACHE=1 \
 && install -D -m 0644 /mnt/package-lock.json /opt/agent-browser/package-lock.json \
 && cd /opt/agent-browser \
 && echo "{\"dependencies\": {\"agent-browser\": \"${AGENT_BROWSER_VERSION}\"}}" > package.json \
 && npm ci --omit=dev --ignore-scripts --no-audit --no-fund \
 && cd node_modules/agent-browser/bin \
 && native="agent-browser-linux-$(node -p process.arch)" \
 && find . -name 'agent-browser-*' ! -name "$native" -delete \
 && chmod 0755 "$native" \
 && ln -s "$PWD/$native" /usr/local/bin/agent-browser

COPY --chmod=0444 hermes/agent.json /usr/local/lib/sandbox/
# The last three stop Hermes from downloading packages and programs by itself.
ENV HERMES_HOME=/sandbox/.hermes API_SERVER_ENABLED=true API_SERVER_HOST=127.0.0.1 \
    HERMES_DISABLE_LAZY_INSTALLS=1 HERMES_SKIP_NODE_BOOTSTRAP=1 TIRITH_ENABLED=false
USER sandbox

# The doctor lays out the state folder. Its leftovers go in the same step, or this layer would ship them.
RUN --network=none --mount=type=tmpfs,target=/tmp \
    install -d -m 0700 .hermes .hermes/runtime \
 && hermes doctor \
 && rm -rf /sandbox/.cache .hermes/logs/*.log

CMD ["hermes", "gateway", "run"]
