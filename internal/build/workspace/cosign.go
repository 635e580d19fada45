package workspace

import "github.com/layerproof/layerproof/internal/publish/cosign"

// Signer gives what signs with a key, or keyless if that is "".
func (w *Workspace) Signer(key string) (*cosign.Signer, error) {
	return cosign.NewSigner(w.cosign(), key, w.Options.NoTransparencyLog)
}

// Verifier gives what holds a published image to the signer that the options name, or nil if they name none.
func (w *Workspace) Verifier() (*cosign.Verifier, error) {
	return cosign.NewVerifier(w.cosign(), cosign.Trust{
		Key:               w.Options.VerifyKey,
		Identity:          w.Options.VerifyIdentity,
		Issuer:            w.Options.VerifyIssuer,
		NoTransparencyLog: w.Options.NoTransparencyLog,
	})
}

func (w *Workspace) cosign() cosign.Program {
	// cosign has no terminal to ask at, so a password that is not set is the empty one.
	const passwordVariable = "COSIGN_PASSWORD"
	password := ""
	if w.Env.SecretVariable != nil {
		password, _ = w.Env.SecretVariable(passwordVariable)
	}
	return cosign.Program{Path: w.Env.Cosign, Dir: w.Env.Dir, Variables: []string{passwordVariable + "=" + password}}
}
