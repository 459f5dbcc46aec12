package guardin

import (
	"bytes"
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

func TestDepthCountsLevelsAndNotTheBracketsInStrings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune(`[]{}"\가a`)))
		levels := rapid.IntRange(0, 80).Draw(t, "levels")
		var value any = text.Draw(t, "leaf")
		for range levels {
			if rapid.Bool().Draw(t, "list") {
				value = []any{text.Draw(t, "sibling"), value}
			} else {
				value = map[string]any{text.Draw(t, "key"): value}
			}
		}
		data, _ := json.Marshal(value)
		if got := depth(data); got != levels {
			t.Fatalf("%s: depth %d, want %d", data, got, levels)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"taskId":"t","user":"u","message":{"messageId":"m","parts":[{"data":{"a":[1]}}]}}`), true)
	f.Add([]byte("\x0a\x01t\x12\x01u\x22\x03\x0a\x01\xff"), false)
	f.Fuzz(func(t *testing.T, data []byte, isJSON bool) {
		submit, err := decode(data, isJSON)
		if submit == nil {
			t.Fatalf("no submit, and the error %v", err)
		}
		if err == nil && isJSON && !json.Valid(bytes.TrimPrefix(data, []byte("\ufeff"))) {
			t.Fatalf("accepted %q", data)
		}
	})
}
