package module_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/app/module"
)

func TestSecretsProxiesAndCertificatesComeFromTheArgumentsAlone(t *testing.T) {
	t.Setenv("OF_THE_CONTAINER", "set")
	t.Setenv("FTP_PROXY", "of the container")
	t.Setenv("SSL_CERT_FILE", "of the container")

	env, err := module.Arguments{
		Proxy:   []string{"no_proxy=localhost"},
		Secrets: map[string][]byte{"GIVEN": []byte("value")},
	}.Environment()
	require.NoError(t, err)

	value, _ := env.SecretVariable("GIVEN")
	assert.Equal(t, "value", value)
	_, found := env.SecretVariable("OF_THE_CONTAINER")
	assert.False(t, found)

	assert.Equal(t, "localhost", env.Proxy("NO_PROXY"))
	assert.Empty(t, env.Proxy("FTP_PROXY"))
	assert.Empty(t, env.CABundle)
}
