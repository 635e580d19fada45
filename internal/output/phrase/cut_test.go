package phrase_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/output/phrase"
)

func TestACutKeepsWhatTellsInstructionsApart(t *testing.T) {
	const add = "ADD --chmod=0755 --chown=sandbox:sandbox https://downloads.example/tools/releases/"
	checksum := "ADD --checksum=sha256:" + strings.Repeat("0123abcd", 8)

	assert.Equal(t, []string{
		"ADD --chmod=0755 --chown=sandbox:sandbox …/ripgrep.tgz /opt/",
		"ADD --chmod=0755 --chown=sandbox:sandbox https…/jq.tgz /opt/",
		"RUN apt-get update && apt-get install -y --no-install-recom…",
		"ADD --checksum=sha256:0123abcd… https://a.example/b /opt/",
		"COPY . .",
	}, phrase.Distinct([]string{
		add + "ripgrep.tgz /opt/",
		add + "jq.tgz /opt/",
		"RUN apt-get update && apt-get install -y --no-install-recommends git",
		checksum + " https://a.example/b /opt/",
		"COPY . .",
	}, 60))
}

func TestInstructionsThatDifferAreCutDifferently(t *testing.T) {
	const width = 60

	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		words := make([]string, 10+random.IntN(30))
		for i := range words {
			words[i] = strings.Repeat(string(rune('à'+i%20)), 1+random.IntN(12))
		}

		// Each instruction has its own values in up to three places, and one goes on where the others end.
		places := []int{random.IntN(len(words)), random.IntN(len(words)), random.IntN(len(words))}
		var instructions []string
		for range 20 {
			for _, place := range places {
				words[place] = fmt.Sprint("v", random.IntN(12))
			}
			instructions = append(instructions, "RUN "+strings.Join(words, " "))
		}
		instructions = append(instructions, instructions[0]+" && more")

		wholes := map[string]string{}
		for i, cut := range phrase.Distinct(instructions, width) {
			require.LessOrEqual(t, utf8.RuneCountInString(cut), width, cut)
			require.True(t, strings.HasPrefix(cut, "RUN"), cut)
			if other, seen := wholes[cut]; seen {
				require.Equal(t, other, instructions[i], "both are cut to %s", cut)
			}
			wholes[cut] = instructions[i]
		}
	}
}
