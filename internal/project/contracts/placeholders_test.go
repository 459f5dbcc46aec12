package contracts_test

import (
	"testing"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/project/contracts"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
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

func TestAValueIsWrittenAsASchemaAsks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ typ, text, identity, schema, want string }{
		{"PHONE_NUMBER", "010 2345 6789", "+821023456789", `{"type":"string"}`, `"010 2345 6789"`},
		{"PHONE_NUMBER", "010-2345-6789", "+821023456789", `{"pattern":"^[0-9]+$"}`, `"01023456789"`},
		{"PHONE_NUMBER", "010-2345-6789", "+821023456789", `{"pattern":"^[+][0-9]+$"}`, `"+821023456789"`},
		{"PHONE_NUMBER", "(415) 555-0132", "+14155550132", `{"pattern":"^[0-9]{3}-"}`, `"415-555-0132"`},
		{"PHONE_NUMBER", "+1 415 555 0132", "+14155550132", `{"pattern":"^[0-9]+$"}`, `"+1 415 555 0132"`},
		{"CREDIT_CARD", "4111 1111 1111 1111", "", `{"type":"integer"}`, `4111111111111111`},
		{"KR_RRN", "9001011234568", "", `{"pattern":"^[0-9]{6}-"}`, `"900101-1234568"`},
		{"PIN", "0482", "", `{"type":"integer"}`, `"0482"`},
	} {
		schema, err := contracts.Compile([]byte(`{"items":` + c.schema + `}`))
		if err != nil {
			t.Fatal(err)
		}
		values := guard.NewValues()
		placeholder := values.Add(guard.Value{Type: c.typ, Text: c.text, Identity: c.identity})
		m := &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.DataPart([]byte(`["` + placeholder + `"]`))}}
		if got := string(schema.Fit(values, m).Reveal(m).GetParts()[0].GetData()); got != "["+c.want+"]" {
			t.Errorf("under %s, %s is sent as %s", c.schema, c.text, got)
		}
	}
}
