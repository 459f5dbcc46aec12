package pause_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestAnEditKeepsNamesAndTypesWhereNoSchemaSpeaks(t *testing.T) {
	const (
		stored = `{"amount":9,"rush":false,"note":null,"to":{"city":"Osan"},"lines":[{"sku":"a"},{"n":1}],"tags":[]}`
		open   = `{"type":"object"}`
		typed  = `{"properties":{"amount":{"type":["number","null"]},"memo":{"type":"string"},` +
			`"to":{"$ref":"#/$defs/to"}},
			"$defs":{"to":{"anyOf":[{"type":"null"},{"type":"object","properties":{"zip":{"type":"string"}}}]}}}`
	)
	for _, c := range []struct{ schema, edit, refusal string }{
		{"", `{"amount":7.5,"rush":true,"note":null}`, ""},
		{"", `{"to":{"city":"Daegu"},"lines":[{"sku":"b","n":2}],"tags":["gift"]}`, ""},
		{"", `{"lines":[]}`, ""},
		{"", `{"amount":"7"}`, `type of "amount", which is number`},
		{"", `{"amount":null}`, `type of "amount"`},
		{"", `{"amount":[7]}`, `type of "amount"`},
		{"", `{"rush":"false"}`, `type of "rush"`},
		{"", `{"note":"x"}`, `type of "note"`},
		{"", `{"amout":20}`, `add "amout"`},
		{"", `{"to":{"city":7}}`, `type of "city"`},
		{"", `{"to":{"ctiy":"Daegu"}}`, `add "ctiy"`},
		{"", `{"lines":[{"n":1},{"n":"2"}]}`, `type of "n"`},
		{"", `{"lines":[{"skew":"a"}]}`, `add "skew"`},
		{"", `{"to":{}}`, `all of "to", so it has to give "city"`},
		{"", `{"lines":["a"]}`, `type of "lines"`},
		{open, `{"amout":20}`, `add "amout"`},
		{open, `{"amount":"7"}`, `type of "amount"`},
		{typed, `{"amount":null,"memo":"late","to":{"zip":"18100"}}`, ""},
		{typed, `{"to":null}`, ""},
		{typed, `{"amount":"7"}`, "do not fit"},
		{typed, `{"amout":20}`, `add "amout"`},
		{typed, `{"to":{"zap":"18100"}}`, `add "zap"`},
	} {
		call := &meshv1.Call{
			Alias: "refund", Approval: &meshv1.Approval{Schema: []byte(c.schema)},
			Input: &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.DataPart([]byte(stored))}},
		}
		got := ""
		if _, err := pause.Edited(call, []byte(c.edit), project()); err != nil {
			got = fault.Of(err).Failure().GetMessage()
		}
		if (got == "") != (c.refusal == "") || !strings.Contains(got, c.refusal) {
			t.Errorf("%s under %.20q: got %q, want %q", c.edit, c.schema, got, c.refusal)
		}
	}
}
