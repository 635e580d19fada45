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
	// The steps share one node, since a bundle has some hundred kilobytes.
	source := folderWithFile(helper.TrustBundle, bundle)

	for _, n := range p.Runs() {
		if n.Op.GetExec().Network != pb.NetMode_NONE {
			n.trust(root, source)
		}
	}
}

// The folders that a RUN gets beneath the root of our mounts.
const (
	givenBundleDir  = "ca"
	joinedBundleDir = "trust" // where the helper writes, and where the variables point
)

func (n *Node) trust(root string, bundle *Node) {
	text := n.commandText()
	trust := helper.Trust{
		Extra: path.Join(root, givenBundleDir, helper.TrustBundle),
		Dir:   path.Join(root, joinedBundleDir),
		Java:  !readsJavaVersion.MatchString(text),
	}

	joined := path.Join(trust.Dir, helper.TrustBundle)
	for _, name := range bundleVariables {
		// A step that names a variable of its Dockerfile's means the file in it, and may be about to write that.
		if _, set := n.Env(name); set && !strings.Contains(text, name) {
			trust.Variables = append(trust.Variables, name)
		}
		n.SetEnv(name, joined)
	}

	exec := n.Op.GetExec()
	n.Mount(bundle, &pb.Mount{Dest: path.Dir(trust.Extra), Readonly: true})
	exec.Mounts = append(exec.Mounts, &pb.Mount{Dest: trust.Dir, MountType: pb.MountType_TMPFS, Input: int64(pb.Empty), Output: int64(pb.SkipOutput)})
	n.ConfigureApt(root, fmt.Sprintf("Acquire::https::CAInfo %q;\n", joined))

	program := path.Join(root, "bin", helper.Name)
	exec.Meta.Args = slices.Concat([]string{program}, helper.Args(helper.VerbTrust, trust, exec.Meta.Args...))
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
	exec.Meta.Args = n.Command()

	for _, m := range exec.Mounts {
		if m.Dest == path.Join(root, givenBundleDir) {
			m.Dest = path.Join(root, joinedBundleDir)
		}
	}
	exec.Mounts = slices.DeleteFunc(exec.Mounts, func(m *pb.Mount) bool {
		return m.Dest == path.Join(root, joinedBundleDir) && m.MountType == pb.MountType_TMPFS
	})
}

// Command gives a RUN's program and arguments as they were before Trust.
func (n *Node) Command() []string {
	args := n.Op.GetExec().Meta.Args
	if n.trusting() {
		return args[3:] // after the helper, its verb and its settings
	}
	return args
}

// NeedsHelper reports whether a node is a RUN that the helper wraps, to measure it or to give it certificates.
func (n *Node) NeedsHelper() bool {
	return n.Op.GetExec() != nil && n.Salt != "" || n.trusting()
}

func (n *Node) trusting() bool {
	args := n.Op.GetExec().GetMeta().GetArgs()
	return len(args) > 2 && args[1] == helper.VerbTrust && path.Base(args[0]) == helper.Name
}
