package checks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPackageCheckSaysWhatItRead(t *testing.T) {
	const read = "apk 1, dpkg 1, npm 3 and Python 1 packages read; "
	img := sandbox().Scan(t)

	for check, want := range map[string]string{
		"{package: curl, exists: false}": read + "no curl",
		"{package: [git, ws]}":           read + "git 1:2.47.3-0+deb13u1; ws 8.18.0, ws 7.5.0",
	} {
		assert.Equal(t, want, evaluate(t, img, head+"  - "+check)[0].Evidence)
	}
}
