package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/report"
)

// addSettings gives a call the caller's bases, logins and other settings, and has its messages reworded.
func (m *Layerproof) addSettings(c *call) {
	for _, base := range m.Bases {
		archive := c.fileAs(base.Archive, module.BaseArchive(base.Ref))
		c.opts.Replace = append(c.opts.Replace, base.Ref+"="+archive)
	}

	c.opts.Since = module.LocateSince(m.Settings.Since, filepath.Join(c.dir, "stand-ins"))
	c.opts.Baseline = c.file(m.Baseline)
	c.opts.BuildKitConfig = c.file(m.BuildkitdConfig)
	c.opts.Annotations = m.Settings.Annotations
	c.opts.SourceAnnotations = m.Settings.SourceAnnotations
	c.writing.Unfold = m.Settings.Unfold

	var logins []module.Login
	for _, login := range m.Logins {
		password := string(c.secret(login.Secret))
		logins = append(logins, module.Login{Registry: login.Registry, Username: login.Username, Password: password})
	}
	if c.err != nil {
		return
	}

	env := c.opts.Environment
	env.Keychain = module.WithLogins(env.Keychain, logins)
	// It is set even if nothing is known, since git would misjudge the module's partial copy.
	env.Checkout = &report.Checkout{Repository: m.Checkout.Repository, Commit: m.Checkout.Commit, Dirty: m.Checkout.Dirty}
	env.Reword = func(document any) { c.wording().Document(document) }
	c.opts.Progress = rewordedProgress{call: c, out: c.opts.Progress}
}

// fileAs is file under another name. It renames the copy, since File.WithName would store the file in the engine again.
func (c *call) fileAs(f *dagger.File, name string) string {
	path := c.file(f)
	if c.err != nil {
		return ""
	}

	renamed := filepath.Join(filepath.Dir(path), name)
	c.fail(os.Rename(path, renamed))
	return renamed
}

func (c *call) wording() module.Wording {
	return module.Wording{CallDir: c.dir, UserDir: c.userDir}
}

// explain puts a command's result and its error into the user's paths and Dagger's flags.
func (c *call) explain(result any, err error) error {
	wording := c.wording()
	wording.Document(result)

	if err == nil {
		return nil
	}
	return errors.New(wording.Text(err.Error()))
}

// rewordedProgress does so for the notes of a command that is under way, each of which is one write.
type rewordedProgress struct {
	call *call
	out  io.Writer
}

func (p rewordedProgress) Write(note []byte) (int, error) {
	_, err := io.WriteString(p.out, p.call.wording().Text(string(note)))
	return len(note), err
}

// finishOutput gives the output folder, and removes the call's own files. The engine would otherwise keep them with the
// module's container, as another copy of each archive and layer.
func (c *call) finishOutput() (*dagger.Directory, error) {
	folder, err := c.output()
	if err != nil {
		return nil, err
	}
	return folder, os.RemoveAll(c.dir)
}
