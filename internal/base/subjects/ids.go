package subjects

import "unicode/utf8"

// DefaultTenant is the tenant of a caller for whom none is named.
const DefaultTenant = "default"

// UnlistedPrefix begins the context id of a tool's read, which is a conversation only in name. It keeps no
// exchange and is left out of its user's list, where an agent's reads would bury all else.
const UnlistedPrefix = "mcp-read-"

const (
	// MaxNameLength is the most characters in a name.
	MaxNameLength = 256
	// MaxRoles is the most roles that a submit gives its user.
	MaxRoles = 64
	// MaxParts is the most parts that a message has.
	MaxParts = 256
)

// ValidID reports whether s may name an orchestrator, a tenant or a task.
func ValidID(s string) bool {
	for _, c := range []byte(s) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == '-':
		default:
			return false
		}
	}
	return s != "" && len(s) <= 64
}

// ValidName reports whether s may be a user, a role, or the id of a context, a message or a
// decision. None of these ever stands in a subject.
func ValidName(s string) bool {
	return s != "" && utf8.ValidString(s) && utf8.RuneCountInString(s) <= MaxNameLength
}
