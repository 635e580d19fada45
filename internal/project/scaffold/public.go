package scaffold

import (
	"slices"
	"strings"
)

// officialImages are those of Docker Hub's official images that others are commonly built on.
var officialImages = strings.Fields(`
	almalinux alpine amazoncorretto amazonlinux archlinux bash buildpack-deps busybox caddy cassandra centos clojure composer
	consul couchdb dart debian docker drupal eclipse-temurin elasticsearch elixir erlang fedora fluentd gcc
	ghost golang gradle groovy haproxy haskell httpd influxdb jetty julia kibana kong logstash mariadb maven memcached mongo
	mono mysql nats neo4j nextcloud nginx node openjdk oraclelinux perl php postgres pypy python r-base rabbitmq redis
	registry rockylinux ros ruby rust solr swift telegraf tomcat traefik ubuntu varnish vault wordpress zookeeper
`)

// publishers give their images common words for names, as in gcr.io/distroless/base.
var publishers = []string{
	"gcr.io/distroless/", "cgr.dev/", "chainguard/", "dhi.io/", "mcr.microsoft.com/", "nvcr.io/", "nvidia/", "bitnami/", "rocm/",
	"registry.access.redhat.com/", "registry.redhat.io/", "registry.k8s.io/", "registry.suse.com/", "ghcr.io/astral-sh/",
	"public.ecr.aws/docker/", "public.ecr.aws/lambda/", "mirror.gcr.io/", "docker.elastic.co/", "paketobuildpacks/",
}

// isPublic reports whether a repository is a well-known one, which a folder of the same name does not make.
func isPublic(repository string) bool {
	isFrom := func(publisher string) bool { return strings.HasPrefix(repository, publisher) }
	return slices.Contains(officialImages, repository) || slices.ContainsFunc(publishers, isFrom)
}
