package contracts_test

import (
	"testing"

	"github.com/sluice/sluice/internal/project/contracts"
)

func TestOnlyAPlaceholderThatWillBeRevealedIsExcused(t *testing.T) {
	t.Parallel()
	schema, err := contracts.Compile([]byte(`{"type": "object", "required": ["to"], "additionalProperties": false,
		"$defs": {"phone": {"type": "string", "pattern": "^010"}},
		"properties": {
			"to": {"anyOf": [{"$ref": "#/$defs/phone"}, {"type": "array", "items": {"$ref": "#/$defs/phone"}}]},
			"amount": {"type": "number"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for data, fits := range map[string]bool{
		`{"to": "<PHONE_NUMBER_1>"}`:                  true,
		`{"to": ["010-1", "<PHONE_NUMBER_1>"]}`:       true,
		`{"to": ["011-1", "<PHONE_NUMBER_1>"]}`:       false,
		`{"to": "<EMAIL_ADDRESS_1>"}`:                 false,
		`{"to": "<PHONE_NUMBER_1>", "amount": "ten"}`: false,
		`{"to": "010-1", "cc": "<PHONE_NUMBER_1>"}`:   false,
		`{"amount": "<PHONE_NUMBER_1>"}`:              false,
	} {
		if err := schema.ValidateSealed([]byte(data), []string{"PHONE_NUMBER"}); (err == nil) != fits {
			t.Errorf("%s: %v", data, err)
		}
	}
}
