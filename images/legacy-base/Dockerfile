# A test fixture: the base, with OpenClaw's state in the legacy layout.
# The files are many, to show what a recursive repair costs, and tiny, since migration hides them.
FROM base
USER root
WORKDIR /sandbox/.openclaw-data
RUN mkdir -p agents/main extensions/demo/bin workspace/.notes ../.openclaw \
 && echo LEGACY=1 > .env \
 && echo nested > workspace/.notes/.keep \
 && echo session > agents/main/session.txt \
 && printf '#!/bin/sh\necho tool\n' > extensions/demo/bin/tool \
 && chmod 0755 extensions/demo/bin/tool \
 && ln -s bin/tool extensions/demo/tool \
 && ln -s /sandbox/.openclaw-data/agents/main workspace/main-agent \
 && for folder in $(seq 50); do \
      mkdir "workspace/$folder" && for file in $(seq 100); do echo "$file" > "workspace/$folder/$file.txt"; done; \
    done \
 && ln -s /sandbox/.openclaw-data/agents /sandbox/.openclaw-data/workspace ../.openclaw/ \
 && ln -s ../.openclaw-data/extensions ../.openclaw/extensions
WORKDIR /sandbox
USER sandbox
