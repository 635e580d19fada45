package build

// identity tells a project from every other that uses the same engine, and stays the same from run to run.
func (p *Project) identity() string {
	env := p.ws.Env
	if !env.InDagger {
		return p.Spec.Dir
	}

	// The folder is a copy, whose path says nothing of the project.
	if p.Spec.Name != "" || env.Identify == nil {
		return p.Title
	}

	var files []string
	if p.Spec.File != "" {
		files = append(files, p.Spec.File)
	}
	for _, img := range p.Spec.Images {
		if img.Dockerfile.Value != "" {
			files = append(files, img.Dockerfile.Value)
		}
	}
	return env.Identify(p.Spec.Dir, files)
}
