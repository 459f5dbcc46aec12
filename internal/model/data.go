package model

import "github.com/sluice/sluice/internal/fence"

// DataRule belongs in the instructions of every request that uses Data.
const DataRule = fence.Rule

// Data fences text that comes from a user, a child or memory.
func Data(name, text string) string { return fence.Data(name, text) }
