// Package tooltoken spells the token with which an agent reaches its tools during one call.
//
// A token is random, and means something only in the memory of the caller that made it. So there is no key
// to keep, and nothing to revoke. It names that caller, so that any gateway knows whom to ask.
package tooltoken

import (
	"crypto/rand"
	"crypto/sha256"
	"regexp"
	"strings"
)

const (
	prefix                     = "sluice_tool_"
	holderLength, secretLength = 12, 26
)

var pattern = regexp.MustCompile(prefix + `[A-Z2-7]{38}`)

// NewHolder returns a name for a process that gives out tokens.
func NewHolder() string { return rand.Text()[:holderLength] }

// New returns a token of the holder's.
func New(holder string) string { return prefix + holder + rand.Text()[:secretLength] }

// Is reports whether a bearer token is meant as one of these, valid or not.
func Is(token string) bool { return strings.HasPrefix(token, prefix) }

// Holder returns who has made a token, or "" if it is malformed.
func Holder(token string) string {
	if token == "" || pattern.FindString(token) != token {
		return ""
	}
	return token[len(prefix):][:holderLength]
}

// Digest stands for a token between the services.
func Digest(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// Hide overwrites each token in a text, and the secret part of the given one wherever it stands alone. An agent
// may remember tokens of earlier calls too. The text keeps its length, so offsets into it still hold.
func Hide(text, token string) string {
	stars := func(found string) string { return strings.Repeat("*", len(found)) }
	secret := token[len(token)-secretLength:]
	return strings.ReplaceAll(pattern.ReplaceAllStringFunc(text, stars), secret, stars(secret))
}
