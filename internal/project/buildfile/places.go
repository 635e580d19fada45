package buildfile

import "github.com/layerproof/layerproof/internal/yamlfile"

// places knows where a source's services or targets are written. Neither compose-go nor buildx tells.
type places struct {
	firstFile string
	known     map[string]Build
}

// findPlaces looks for the names under a top-level key. It finds none in HCL, or in an included file.
func (r Reader) findPlaces(source Source, section string) places {
	p := places{firstFile: r.Relative(source.Files[0]), known: map[string]Build{}}
	for _, file := range source.Files {
		document, _ := yamlfile.Read(file, file)
		if document == nil || document.Get(section) == nil {
			continue
		}

		for _, key := range document.Get(section).Keys {
			if _, found := p.known[key.Text]; !found {
				p.known[key.Text] = Build{Name: key.Text, File: r.Relative(file), Line: key.Line}
			}
		}
	}
	return p
}

// start gives a build with only its name and place.
func (p places) start(name string) Build {
	if b, found := p.known[name]; found {
		return b
	}
	return Build{Name: name, File: p.firstFile}
}
