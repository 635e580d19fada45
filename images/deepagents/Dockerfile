ARG BASE_IMAGE=base
FROM ${BASE_IMAGE}
USER root
# Python's byte code follows this.
ARG SOURCE_DATE_EPOCH

# pip stops if this is not the version in the lock file.
ARG DEEPAGENTS_VERSION=0.1.88
RUN --mount=type=bind,source=deepagents/requirements.txt,target=/mnt/requirements.txt \
    python3 -m venv /opt/deepagents \
 && echo "deepagents-code==${DEEPAGENTS_VERSION}" \
  | /opt/deepagents/bin/pip install --require-hashes --only-binary :all: -r /mnt/requirements.txt -c /dev/stdin \
 && ln -s /opt/deepagents/bin/dcode /opt/deepagents/bin/deepagents-code /usr/local/bin/ \
 && install -d -o sandbox -g sandbox -m 0700 /sandbox/.deepagents

# No update checks, downloads of helper programs or analytics.
ENV DEEPAGENTS_CODE_NO_UPDATE_CHECK=1 DEEPAGENTS_CODE_AUTO_UPDATE=0 DEEPAGENTS_CODE_OFFLINE=1 \
    DEEPAGENTS_CODE_PLUGIN_AUTO_UPDATE=0 DEEPAGENTS_CODE_PRICES_AUTO_UPDATE=0 LANGGRAPH_CLI_NO_ANALYTICS=1
USER sandbox
CMD ["dcode"]
