// Package keyring holds the keys under which tokenized values are sealed.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Variable holds the keys, with commas between them.
const Variable = "SLUICE_VAULT_KEY"

const keyBytes = 32

var errMissing = fault.Detailed(sluicev1.CodeInternalError,
	"This service needs %s to seal or open tokenized values, and it is not set.", Variable)

// Ring is a list of keys. The first seals, and each opens what it has sealed. The zero value has none.
type Ring struct{ keys []key }

type key struct {
	id   string
	aead cipher.AEAD
}

// NewKey returns a random key.
func NewKey() string {
	raw := make([]byte, keyBytes)
	rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

// Parse reads the text of [Variable], which may be empty. Its error does not quote it.
func Parse(text string) (r Ring, _ error) {
	for i, word := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		raw, err := base64.StdEncoding.DecodeString(word)
		if err != nil || len(raw) != keyBytes {
			return Ring{}, fmt.Errorf("key %d of %s is not %d bytes in Base64; 'sluice vault key' prints one that is",
				i+1, Variable, keyBytes)
		}
		// Neither fails with a key of this size.
		block, _ := aes.NewCipher(raw)
		aead, _ := cipher.NewGCMWithRandomNonce(block)
		r.keys = append(r.keys, key{subjects.ID("key id", string(raw))[:8], aead})
	}
	return r, nil
}

// Current returns the id of the key that seals, or "" if there is none.
func (r Ring) Current() string {
	if len(r.keys) == 0 {
		return ""
	}
	return r.keys[0].id
}

// Seal seals under the current key. The result opens only with the same names.
func (r Ring) Seal(plain []byte, names ...string) ([]byte, error) {
	if len(r.keys) == 0 {
		return nil, errMissing
	}
	return r.keys[0].aead.Seal(nil, nil, plain, bind(names)), nil
}

// Open undoes Seal, which used the key with the given id.
func (r Ring) Open(id string, sealed []byte, names ...string) ([]byte, error) {
	if len(r.keys) == 0 {
		return nil, errMissing
	}
	for _, k := range r.keys {
		if k.id != id {
			continue
		}
		plain, err := k.aead.Open(nil, nil, sealed, bind(names))
		if err != nil {
			return nil, fault.Detailed(sluicev1.CodeInternalError, "A sealed value has been changed or moved.")
		}
		return plain, nil
	}
	return nil, fault.Detailed(sluicev1.CodeInternalError,
		"A value is sealed under the key with the id %s, which is not in %s.", id, Variable)
}

func bind(names []string) []byte { return fmt.Appendf(nil, "%q", names) }
