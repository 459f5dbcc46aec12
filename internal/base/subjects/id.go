package subjects

import (
	"crypto/sha256"
	"encoding/base32"
	"strconv"
	"strings"
)

// ID derives a subject token from any text. The same words give the same id.
func ID(words ...string) string {
	h := sha256.New()
	for _, w := range words {
		h.Write([]byte(strconv.Itoa(len(w)) + ":" + w))
	}
	return strings.ToLower(base32.StdEncoding.EncodeToString(h.Sum(nil)[:15]))
}

// Turn returns the id of the turn that a user's message starts.
func Turn(user, messageID string) string { return ID(user, messageID) }
