// Package tooltoken spells the token with which an agent reaches its tools during one call.
//
// A token is random, and means something only in the memory of the caller that made it. So there is no key
// to keep, and nothing to revoke. It names that caller, so that any gateway knows whom to ask.
package tooltoken

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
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

// Hide overwrites each token in a text, and the secret part of the given one in any of its spellings. An agent
// may remember tokens of earlier calls too. The text keeps its length, so offsets into it still hold.
func Hide(text, token string) string {
	stars := func(found string) string { return strings.Repeat("*", len(found)) }
	text = pattern.ReplaceAllStringFunc(text, stars)
	for _, spelling := range spellings(token[len(token)-secretLength:]) {
		text = strings.ReplaceAll(text, spelling, stars(spelling))
	}
	return text
}

// spellings returns the forms that a secret takes when a program prints or encodes a text that has it.
func spellings(secret string) []string {
	digits := hex.EncodeToString([]byte(secret))
	all := []string{secret, strings.ToLower(secret), digits, strings.ToUpper(digits)}
	// Base64 takes three bytes at a time, from wherever the text begins. Both its alphabets agree on these.
	const wholeGroups = secretLength / 3 * 3
	for skipped := range 3 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(secret[skipped:][:wholeGroups])))
	}
	return all
}
