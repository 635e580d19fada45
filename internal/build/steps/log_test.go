package steps

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
)

func newLog(t testing.TB, secret string) *log {
	s := &spool{tempDir: func() (string, error) { return t.TempDir(), nil }}
	t.Cleanup(func() { assert.NoError(t, s.close()) })
	return &log{redactor: secrets.NewRedactor(&plan.Plan{}, map[string][]byte{"token": []byte(secret)}), spool: s}
}

func written(t *testing.T, l *log) string {
	var text strings.Builder
	require.NoError(t, l.writeTo(&text))
	return text.String()
}

func TestALongLogIsKeptWholeButNotInMemory(t *testing.T) {
	l := newLog(t, "")
	var want strings.Builder

	for i := range 150_000 {
		line := fmt.Sprintln("line", i)
		want.WriteString(line)
		l.append([]byte(line))
	}
	assert.Equal(t, "line 149999", l.lastLine()())
	l.append([]byte(helper.Trailer{Exit: 1}.String()))

	assert.Less(t, cap(l.recent), want.Len()/2)
	assert.True(t, written(t, l) == want.String(), "the log was changed") //nolint:testifylint // a diff would be megabytes
	assert.True(t, strings.HasSuffix(want.String(), l.tail()))
	assert.Greater(t, len(l.tail()), 100_000)

	require.NoError(t, l.spool.close())
	assert.NoDirExists(t, l.spool.dir)
}

func TestASecretIsRedactedWhereALogIsCut(t *testing.T) {
	value, word := rand.Text(), rand.Text()
	body := make([]byte, 3000)
	_, _ = rand.Read(body)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: body}))
	keyLines := strings.Split(key, "\n")

	for name, c := range map[string]struct {
		filler, printed string
		hidden          []string
	}{
		"a build secret, in one long line": {".", value, []string{value[:10], value[16:]}},
		"a setting, in one long line":      {" ", "API_TOKEN=" + word, []string{word[:10], word[16:]}},
		"a key of many lines":              {"\n", key, keyLines[1 : len(keyLines)-3]},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLog(t, value)

			// The first cut would fall into the middle of the secret.
			reach := l.redactor.Reach()
			l.append([]byte(strings.Repeat(c.filler, (reachesInPiece-1)*reach-len(c.printed)/2)))
			l.append([]byte(c.printed + strings.Repeat(c.filler, reachesInPiece*reach) + "\nthe end\n"))
			require.NotEmpty(t, l.spooled)

			spooled, err := os.ReadFile(filepath.Join(l.spool.dir, "log"))
			require.NoError(t, err)
			whole := written(t, l)

			assert.True(t, strings.HasSuffix(whole, "\nthe end\n"))
			for _, part := range c.hidden {
				assert.Zero(t, strings.Count(whole, part)+strings.Count(string(spooled), part), part)
			}
		})
	}
}

func TestTheDisplayGetsOnlyWholeLines(t *testing.T) {
	value := rand.Text()
	l := newLog(t, value)

	l.append([]byte("first\nsecond " + value[:20]))
	assert.Equal(t, "first", l.lastLine()())

	l.append([]byte(value[20:] + "\n"))
	assert.Equal(t, "second ***", l.lastLine()())
}

func TestALogThatCannotBeKeptIsAnError(t *testing.T) {
	node := &plan.Node{}
	p := &plan.Plan{Root: node}
	r := NewRecorder(p, Options{
		Redactor: secrets.NewRedactor(p, nil),
		TempDir:  func() (string, error) { return "", syscall.ENOSPC },
	})

	r.Observe(engine.Event{Node: node, Output: []byte(strings.Repeat("\n", 600<<10) + "the reason")})
	r.Finish(false)

	assert.True(t, strings.HasSuffix(r.Tail(node), "the reason"))
	assert.ErrorIs(t, r.WriteLog(&strings.Builder{}), syscall.ENOSPC)
}

func BenchmarkALongLog(b *testing.B) {
	l := newLog(b, rand.Text())
	output := []byte(strings.Repeat("npm http fetch GET 200 https://example.invalid/left-pad 12ms (cache miss) retries=0\n", 12_000))

	b.SetBytes(int64(len(output)))
	for b.Loop() {
		l.append(output)
	}
}
