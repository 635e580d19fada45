package plan

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/helper"
)

// Few tools read the same variable, and Node reads no bundle but that of NODE_EXTRA_CA_CERTS.
var bundleVariables = []string{
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
}

// readsJavaVersion finds a step that parses `java -version`. Java puts a line about JAVA_TOOL_OPTIONS before that.
var readsJavaVersion = regexp.MustCompile(`\bjavac?"?\s+--?version\s*(?:2>|&>|\|&|>\s*\S+\s+2>)`)

// Trust has each RUN trust a CA bundle as well as what its image trusts. Only the running step can tell what that is,
// so the helper wraps it and joins the two. Engines mount the helper in the folder bin beneath root.
func (p *Plan) Trust(root string, bundle []byte) {
	extra := path.Join(root, "ca", helper.TrustBundle)
	dir := path.Join(root, "trust")
	joined := path.Join(dir, helper.TrustBundle)

	// The steps share one node, since a bundle has some hundred kilobytes.
	file := &pb.FileActionMkFile{Path: "/" + helper.TrustBundle, Mode: 0o444, Data: bundle, Timestamp: -1}
	source := fileNode(&pb.FileAction{Input: int64(pb.Empty), Action: &pb.FileAction_Mkfile{Mkfile: file}})

	for _, n := range p.Runs() {
		exec := n.Op.GetExec()
		if exec.Network == pb.NetMode_NONE {
			continue
		}

		text := n.commandText()
		trust := helper.Trust{Extra: extra, Dir: dir, Java: !readsJavaVersion.MatchString(text)}
		for _, name := range bundleVariables {
			// A step that names a variable of its Dockerfile's means the file in it, and may be about to write that.
			if _, set := n.Env(name); set && !strings.Contains(text, name) {
				trust.Variables = append(trust.Variables, name)
			}
			n.SetEnv(name, joined)
		}

		n.Mount(source, &pb.Mount{Dest: path.Dir(extra), Readonly: true})
		exec.Mounts = append(exec.Mounts, &pb.Mount{Dest: dir, MountType: pb.MountType_TMPFS, Input: int64(pb.Empty), Output: int64(pb.SkipOutput)})
		n.ConfigureApt(root, fmt.Sprintf("Acquire::https::CAInfo %q;\n", joined))
		exec.Meta.Args = slices.Concat([]string{path.Join(root, "bin", helper.Name)}, helper.Args(helper.VerbTrust, trust, exec.Meta.Args...))
	}
}

// commandText gives a RUN's command, with its script if that is a here-document.
func (n *Node) commandText() string {
	exec := n.Op.GetExec()
	text := strings.Join(exec.Meta.Args, " ")
	for _, m := range exec.Mounts[1:] {
		if in := n.Input(m.Input); in != nil {
			for _, action := range in.Op.GetFile().GetActions() {
				text += "\n" + string(action.GetMkfile().GetData())
			}
		}
	}
	return text
}

// TrustBundleAlone takes the helper off a RUN that cannot start it. The bundle then stands in for the image's.
func (n *Node) TrustBundleAlone() {
	if !n.trusting() {
		return
	}
	exec := n.Op.GetExec()
	root := path.Dir(path.Dir(exec.Meta.Args[0]))
	exec.Meta.Args = exec.Meta.Args[3:]

	for _, m := range exec.Mounts {
		if m.Dest == path.Join(root, "ca") {
			m.Dest = path.Join(root, "trust")
		}
	}
	exec.Mounts = slices.DeleteFunc(exec.Mounts, func(m *pb.Mount) bool {
		return m.Dest == path.Join(root, "trust") && m.MountType == pb.MountType_TMPFS
	})
}

// NeedsHelper reports whether a node is a RUN that the helper wraps, to measure it or to give it certificates.
func (n *Node) NeedsHelper() bool {
	return n.Op.GetExec() != nil && n.Salt != "" || n.trusting()
}

func (n *Node) trusting() bool {
	args := n.Op.GetExec().GetMeta().GetArgs()
	return len(args) > 2 && args[1] == helper.VerbTrust && path.Base(args[0]) == helper.Name
}
