FROM base
COPY index.html /srv/
