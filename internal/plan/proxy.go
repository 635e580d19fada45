package plan

import (
	"cmp"

	"github.com/moby/buildkit/solver/pb"
)

// Proxy gives each RUN the proxy variables that lookup has, unless the Dockerfile or a build argument sets them.
// Engines keep these out of their cache keys.
func (p *Plan) Proxy(lookup func(name string) string) {
	for _, n := range p.Runs() {
		meta := n.Op.GetExec().Meta
		proxy := cmp.Or(meta.ProxyEnv, &pb.ProxyEnv{})
		for name, field := range ProxyFields(proxy) {
			if _, set := n.Env(name); !set && *field == "" {
				*field = lookup(name)
			}
		}

		if proxy.SizeVT() > 0 {
			meta.ProxyEnv = proxy
		}
	}
}

// ProxyFields gives the field for each proxy variable, by its upper-case name.
func ProxyFields(p *pb.ProxyEnv) map[string]*string {
	return map[string]*string{
		"HTTP_PROXY":  &p.HttpProxy,
		"HTTPS_PROXY": &p.HttpsProxy,
		"FTP_PROXY":   &p.FtpProxy,
		"NO_PROXY":    &p.NoProxy,
		"ALL_PROXY":   &p.AllProxy,
	}
}
