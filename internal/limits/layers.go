package limits

// StageLayers is how many layers a stage may have, with those of its base. An engine mounts them by naming them all in
// one page of the kernel's memory, which is full at 450 or so.
const StageLayers = 400
