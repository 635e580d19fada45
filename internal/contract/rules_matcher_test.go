package contract_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
)

const matched = `{"name": "shop", "node": "v22.3.0", "range": "^1.2", "none": null, "editor.tabSize": 2, "tags": ["a", "b"],
	"plugins": [{"id": "x", "on": true}, {"id": "y", "on": false}], "deps": {"ws": {"version": "8.1.0"}, "any": {"version": "latest"}},
	"mail": {"from": "shop@example.test"}, "rule": {"contains": "x"}}`

func TestMatchers(t *testing.T) {
	img := it.New(it.Layer{it.File("a", matched), it.File("broken", "{"), it.File("twice", "a: 1\na: 2\n")}).Scan(t)

	for _, c := range [][2]string{
		{`name: {contains: ho, lacks: x, matches: ^s, not_matches: x$, length: 4, absent: false}`, ``},
		{`node: {version: ">=22, <23"}`, ``},
		{`tags: {contains: [b, a], lacks: {matches: "^c"}, length: {min: 1}}`, ``},
		{`plugins: {contains: {id: y}, lacks: {id: y, on: true}}`, ``},
		{`plugins: [{id: {one_of: [w, x]}, on: true}, {id: y, on: false, key: {absent: true}}]`, ``},
		{`deps: {contains: [ws, {ws: {version: {version: "8.*"}}}], lacks: left-pad, length: 2}`, ``},
		{`debug: {one_of: [false, {absent: true}]}, editor.tabSize: 2, "tags[2]": {absent: true}`, ``},

		// Mappings that meant themselves before there were matchers still do.
		{`deps.ws: {version: 8.1.0}, deps.any: {version: latest}, mail: {from: shop@example.test}, rule: {contains: x}`, ``},
		{`deps.ws: {version: 8.2.0}`, `8.2.0 at deps.ws.version, found another value`},

		{`none: {absent: true}`, `{absent: true} at none, found a value`},
		{`editor.tabSize: {absent: true}`, `{absent: true} at editor.tabSize, found a value`},
		{`plugins.id: {absent: true}`, `{absent: true} at plugins.id, found a list on the way, where the path has a key and not an index`},
		{`gone: {lacks: x}`, `{lacks: x} at gone, found no such path`},
		{`none: {lacks: x}`, `{lacks: x} at none, found nothing, which cannot hold x`},
		{`tags: {not_matches: a}`, `{not_matches: a} at tags, found a list, to which no pattern applies`},
		{`node: {version: "<22"}`, `{version: "<22"} at node, found version 22.3.0`},
		{`range: {version: "!=2.*"}`, `{version: "!=2.*"} at range, found a value that is not a version`},
		{`plugins: [{id: x, on: true}, {id: {matches: z}, on: false}]`, `{matches: z} at plugins[1].id, found no match`},
		{`plugins.0: {id: x}`, `{id: x} at plugins.0, found a mapping with more keys`},
		{`name: {contain: s}`, `{contain: s} at name, found a single value, and "contain" is not a matcher (did you mean "contains"?)`},
	} {
		for _, format := range []string{"json", "yaml"} {
			got := outcome(t, evaluate(t, img, head+"  - {content: /a, "+format+": {"+c[0]+"}}")[0])
			assert.Equal(t, c[1], strings.TrimSuffix(strings.TrimPrefix(got, "/a: expected it to have "), " +1"), c[0])
		}
	}

	// With `match: none` a breach is good news, so one that proves nothing must not count.
	for _, check := range []string{`content: /broken, json: {a: 1}`, `content: /twice, yaml: {a: 2}`, `content: /a, json: {name: {contain: s}}`} {
		assert.Contains(t, evaluate(t, img, head+"  - {match: none, "+check+"}")[0].Error, "cannot be judged", check)
	}
}

func TestAValueFromElsewhere(t *testing.T) {
	repository := map[string]string{
		"VERSION": "\ufeff1.10\r\n", "package.json": `{"engines": {"git": ">=2.40"}, "odd": "${{ X }}", "loop": {"one_of": {"from": "package.json", "field": "loop"}}}`,
		"deploy.yaml": "ports: [80, 53/udp]\nlog: {level: info}\n", "same.yaml": "log:\n  level: info\n", "other.yaml": "log:\n  level: info\n\n",
	}
	img := sandbox().Scan(t)
	validate := it.Validator(t, contract.Schema)

	for _, c := range [][2]string{
		{`content: /app/config.yaml, equals: {from: same.yaml}`, ``},
		{`content: /app/config.yaml, equals: {from: other.yaml}`, `expected it to equal the file other.yaml, found another text`},
		{`content: /app/config.yaml, yaml: {.: {from: same.yaml, field: .}, log: {from: deploy.yaml, field: log}}`, ``},
		{`content: /app/config.json, json: {v: {from: VERSION}}, contains: {from: VERSION}`, ``},
		{`content: /app/config.json, json: {port: {from: VERSION}}`, `to have {from: VERSION} at port, found another value`},
		{`content: /app/config.json, json: {port: {one_of: {from: package.json, field: loop}}}`, `found another value`},
		{`content: /app/config.json, contains: {from: package.json, field: odd}`, `to contain "${{ X }}"`},
		{`package: git, version: {from: package.json, field: engines.git}`, ``},
		{`config: {ports: {from: deploy.yaml, field: ports}, labels: {team: {one_of: [agents, {from: VERSION}]}}}`, ``},
		{`config: {env: {MODE: {from: VERSION}}}`, `expected variable MODE to equal "1.10"`},

		{`config: {user: {from: gone}}`, `c.yaml:3: user: "gone" cannot be read`},
		{`config: {user: {from: deploy.yaml, field: log.user}}`, `c.yaml:3: user: deploy.yaml has no field "log.user"`},
		{`config: {user: {from: deploy.yaml, field: log}}`, `c.yaml:3: user: expected a single value, found a mapping`},
		{`content: /app/config.json, json: {v: {from: gone}}`, `v: "gone" cannot be read`},
	} {
		repository["c.yaml"] = contractOf([][2]string{c})
		require.NoError(t, validate(repository["c.yaml"]), c[0])

		var got string
		if loaded, err := load(t, repository, nil); err != nil {
			got = err.Error()
		} else {
			got = outcome(t, loaded.Evaluate(t.Context(), subject(img))[0])
		}
		assert.Contains(t, got, c[1], c[0])
		assert.Equal(t, c[1] == "", got == "", "%s: %s", c[0], got)
	}
}
