package report

// Checkout says where the files of an image came from, and which CI run built it. What could not be told is empty.
type Checkout struct {
	// Repository is the address of the remote `origin`, without credentials.
	Repository string `json:"repository,omitempty"`
	Commit     string `json:"commit,omitempty"`
	// Dirty is true if the tree had changes, or files that git neither tracks nor ignores.
	Dirty *bool `json:"dirty"`
	// Workflow names the workflow's file and its ref, and Run is the address of the run.
	Workflow string `json:"workflow,omitempty"`
	Run      string `json:"run,omitempty"`
}
