package account

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	passwd = "# a:x:5:5::/:\n\n+::::::\nbad:x:-1:0::/:\nroot:x:0:0::/root:/bin/sh\r\napp:x:1000:100::/home/app:/bin/sh\napp:x:9:9::/:\nshort:x:7:7"
	group  = "users:x:100:app\nstaff:x:50:other,app\nbroken\napps:x:60:application\n"
)

func TestResolve(t *testing.T) {
	db := Parse(passwd, group)
	assert.Len(t, db.Users, 4)
	assert.Equal(t, User{"root", 0, 0, "/root", "/bin/sh"}, db.Users[0])
	for spec, want := range map[string]Identity{
		"": {0, 0, []uint32{0}, "/root"}, "app": {1000, 100, []uint32{100, 50}, "/home/app"}, "1000": {1000, 100, []uint32{100, 50}, "/home/app"},
		"app:staff": {1000, 50, []uint32{50}, "/home/app"}, "4242": {4242, 0, []uint32{0}, "/"}, "short:8": {7, 8, []uint32{8}, "/"},
	} {
		id, err := db.Resolve(spec)
		require.NoError(t, err)
		assert.Equal(t, want, id, spec)
	}
	for spec, want := range map[string]string{"ghost": `no user "ghost"`, "app:ghosts": `no group "ghosts"`, "4294967296": "no user"} {
		_, err := db.Resolve(spec)
		require.ErrorContains(t, err, want)
	}
}

func TestRootNeedsNoFiles(t *testing.T) {
	id, err := DB{}.Resolve("root:root")
	require.NoError(t, err)
	assert.Equal(t, Identity{Groups: []uint32{0}, Home: "/"}, id)
}

func FuzzParse(f *testing.F) {
	f.Add(passwd, group, "app:staff")
	f.Fuzz(func(t *testing.T, passwd, group, spec string) {
		if id, err := Parse(passwd, group).Resolve(spec); err == nil {
			require.Contains(t, id.Groups, id.GID)
			require.NotEmpty(t, id.Home)
		}
	})
}
