package scaffold

import _ "embed" // for the contract's text

// FirstContractFile is the name under which `init` writes FirstContract.
const FirstContractFile = "layerproof-contract.yaml"

// FirstContract asks what can be asked of an image that nobody has looked at yet.
//
//go:embed first-contract.yaml
var FirstContract string
