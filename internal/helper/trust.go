package helper

// VerbTrust runs a command that trusts extra certificates.
const VerbTrust = "trust"

// Trust wraps a RUN, which then trusts the extra certificates as well as those of its image. Most tools take one file
// in place of their own, so the helper writes files that hold both.
type Trust struct {
	// Extra is a file of PEM certificates.
	Extra string
	// Dir is an empty folder outside the image, for TrustBundle and the Java trust store.
	Dir string
	// Variables name files of the image. They are pointed at the bundle, which then holds those certificates too.
	Variables []string `json:",omitempty"`
	// Java has every JVM use the trust store.
	Java bool `json:",omitempty"`
}

// TrustBundle is the name of the PEM file in Trust.Dir.
const TrustBundle = "bundle.pem"
