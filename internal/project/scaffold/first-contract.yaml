# What any image should meet. For an image with more to promise, write a contract of its own that includes this one.
version: 1
checks:
  # A later step that deletes a cache does not take it out of its layer. Delete it in the step that made it.
  - name: no package cache in any layer
    absent:
      - /{root,home/*}/.npm/_cacache/*
      - /{root,home/*,usr/local/share}/.cache/{pip,uv,pypoetry,yarn,node-gyp,go-build,composer}/*
      - /var/lib/apt/lists/*_Packages*
      - /var/cache/apt/archives/*.deb
      - /var/cache/apk/APKINDEX.*
      - /var/cache/{dnf,yum,libdnf5}/**/repomd.xml

  - secrets: none

  # Hidden bytes are downloaded, though a later layer deletes or overwrites them. `prune: true` takes them out.
  - name: few hidden bytes
    budget: {hidden: 10MB}
    without_base: true
