package problem

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListHasEachMistakeOnce(t *testing.T) {
	var l List
	l.Add(nil)
	require.NoError(t, l.Err())
	l.Add(At("a", 3, "bad"))
	l.Add(fmt.Errorf("load: %w", At("a", 3, "bad")))
	l.Add(errors.Join(At("b", 0, "empty"), errors.New("no engine"), At("c", 1, "worse")))
	require.EqualError(t, l.Err(), "a:3: bad\nb: empty\nno engine\nc:1: worse")
}

func TestAListIsBounded(t *testing.T) {
	var l List
	for line := range 10 * maxMistakes {
		l.Add(At("a", line, "bad"))
	}
	require.Len(t, l, maxMistakes+1)
	assert.Contains(t, l[maxMistakes].Message, "there are more mistakes")
}

func TestExcerpt(t *testing.T) {
	assert.Equal(t, "     1 | a\n>    2 | b\n     3 | c\n     4 | d\n", Excerpt("\ufeffa\r\nb\r\nc\r\nd\r\ne\r\n", 2))
}

func TestHint(t *testing.T) {
	for word, want := range map[string]string{
		"onwer": `did you mean "owner"?`, "OWNER": `did you mean "owner"?`, "Onwer": `did you mean "owner"?`, "isregx": `did you mean "isRegex"?`,
		"colour": "expected one of: owner, isRegex",
	} {
		assert.Equal(t, want, Hint(word, []string{"owner", "isRegex"}))
	}
	assert.Equal(t, "there are none", Hint("a", nil))
}
