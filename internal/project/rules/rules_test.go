package rules_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/rules"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var anyName = rules.Names{
	Agent: func(*document.Node) rules.Agent { return rules.Agent{ReadOnly: true} }, Program: func(*document.Node) {},
}

// parse reads rules given by id, each as the YAML that follows its type.
func parse(t interface{ Fatal(...any) }, sources map[string]string) *rules.Set {
	report, files := new(document.Report), document.Files{}
	for id, source := range sources {
		if !strings.Contains(source, "then:") {
			source += "\nthen: { call: a }"
		}
		files["okf/routing_rule__"+id+".md"] = "---\ntype: routing_rule\n" + source + "\n---\n"
	}
	set := rules.Parse(report, files, "okf", anyName)
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}
	return set
}

// parts makes a data part of each string that looks like JSON, a file of each that ends
// in .pdf, and a text part of any other.
func parts(contents ...string) (made []*sluicev1.Part) {
	for _, c := range contents {
		switch {
		case strings.HasPrefix(c, "{"):
			made = append(made, sluicev1.DataPart([]byte(c)))
		case strings.HasSuffix(c, ".pdf"):
			made = append(made, sluicev1.FilePart(c, "application/pdf", []byte("%PDF")))
		default:
			made = append(made, sluicev1.TextPart(c))
		}
	}
	return made
}

func request(contents ...string) rules.Input {
	return rules.Input{Request: &sluicev1.Message{Parts: parts(contents...), Metadata: []byte(`{"channel":"web"}`)}}
}

func winner(m *rules.Match) string {
	if m == nil {
		return ""
	}
	return m.Rule.ID
}

func TestFacts(t *testing.T) {
	in := request("Please re", "fund it", "bill.pdf",
		`{"n": 5, "s": "5", "big": 9007199254740993, "no": false, "nil": null, "day": "2026-03-01",
		"tags": ["a", 1], "obj": {"a": 1, "b": [2]}, "none": [], "twice": 1, "twice": 2,
		"items": [{"status": "ready", "n": 1}, {"status": "draft", "n": 2}, {"status": "ready"}]}`)
	for _, tt := range []struct {
		path, test string
		want       bool
	}{
		{"no", "exists", true}, {"nil", "exists", false}, {"gone", "exists", false}, {"none", "exists", true},
		{"none[]", "exists", false},
		{"n", "eq, value: 5.0", true}, {"n", `eq, value: "5"`, false}, {"s", "eq, value: 5", false},
		{"no", "eq, value: 0", false},
		{"nil", "eq, value: null", true}, {"gone", "eq, value: null", false}, {"twice", "eq, value: 2", true},
		{"obj", "eq, value: {b: [2], a: 1}", true}, {"obj", "eq, value: {a: 1}", false},
		{"none", "eq, value: {}", false},
		{"big", "eq, value: 9007199254740993", true}, {"big", "eq, value: 9007199254740992", false},
		{"n", "ne, value: 6", true}, {"n", `ne, value: "5"`, true}, {"n", "ne, value: 5", false},
		{"gone", "ne, value: 5", false},
		{"n", "lt, value: 5", false}, {"n", "lt, value: 6", true}, {"n", "lte, value: 5", true},
		{"n", "lte, value: 4", false},
		{"n", "gt, value: 5", false}, {"n", "gt, value: -4", true}, {"n", "gte, value: 5", true},
		{"n", "gte, value: 6", false},
		{"s", "lt, value: 6", false}, {"gone", "lt, value: 6", false}, {"day", "gte, value: 2026-02-28", true},
		{"n", "in, value: [4, 5]", true}, {"s", "in, value: [4, 5]", false}, {"gone", "in, value: [null]", false},
		{"tags", "contains, value: 1", true}, {"tags", `contains, value: "1"`, false},
		{"s", "contains, value: 5", false},
		{"items[].status", "eq, value: draft", true},
		{"items[].status", "eq, value: ready, quantifier: all", false},
		{"items[].status", "in, value: [ready, draft], quantifier: all", true},
		{"items[].n", "lt, value: 9, quantifier: all", false},
		{"items[].status", "eq, value: lost, quantifier: none", true},
		{"items[].status", "eq, value: draft, quantifier: none", false},
		{"none[]", "ne, value: 1, quantifier: all", false}, {"none[]", "exists, quantifier: none", true},
		{"gone", "exists, quantifier: none", true},
		{"items[?status=draft].n", "eq, value: 2", true}, {"items[?status=ready].n", "eq, value: 2", false},
		{"request.text", "contains, value: refund", true}, {"request.text", "contains, value: Refund", false},
		{"request.text", "mentions, value: REFUND", true}, {"request.text", "mentions, value: [환불, please]", true},
		{"request.text", "mentions, value: [환불, return]", false}, {"gone", "mentions, value: a", false},
		{"n", `mentions, value: "5"`, false}, {"tags", "mentions, value: a", false},
		{"tags[]", "mentions, value: A", true},
		{"request.dataParts[].items[?status=ready]", "exists", true},
		{"request.files[].mediaType", "eq, value: application/pdf", true},
		{"request.files[?filename=bill.pdf]", "exists", true},
		{"request.metadata.channel", "eq, value: web", true},
	} {
		set := parse(t, map[string]string{
			"r": fmt.Sprintf("when: { facts: [{ path: %q, op: %s }] }", tt.path, tt.test),
		})
		if got := set.Route(in) != nil; got != tt.want {
			t.Errorf("%s %s: got %t", tt.path, tt.test, got)
		}
	}
}

func TestFactsReadThePartWhoseSchemaMatched(t *testing.T) {
	const facts = "facts: [{path: a, op: exists}, {path: b, op: exists}]"
	set := parse(t, map[string]string{
		"all": "priority: 1\nwhen: {schema: x, " + facts + "}",
		"any": "when: {schema: x, facts_mode: any, " + facts + "}",
	})
	for want, in := range map[string]rules.Input{
		"all": request(`{"schema":"x"}`, `{"schema":"x","a":1,"b":1}`),
		"any": request(`{"schema":"x","a":1}`, `{"schema":"x","b":1}`),
		"":    request(`{"schema":"x"}`, `{"schema":"xy","a":1,"b":1}`),
	} {
		if got := winner(set.Route(in)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	in := request(`{"schema":"x","b":1,"deep":{"a":1}}`)
	in.Contracts = contracts.Parse(new(document.Report), document.Files{"contracts/x.toml": "[facts]\na = 'deep.a'"})
	if got := winner(set.Route(in)); got != "any" {
		t.Errorf("through a contract that has a and hides b: got %q", got)
	}
}

func TestTheOrderOfRules(t *testing.T) {
	sources := map[string]string{
		"priority": "priority: 1",
		"exact":    "when: {schema: shop.order.v1}",
		"long":     "when: {schema_prefixes: [shop.order.]}",
		"a-short":  "when: {schema_prefixes: [shop., a.much.longer.prefix.that.does.not.match]}",
		"b-short":  "when: {schema_prefixes: [shop.]}",
		"0-any":    "",
		"negative": "priority: -1\nwhen: {schema: shop.order.v1}",
		"off":      "priority: 9\nenabled: false",
		"result":   "priority: 9\nwhen: {source: result}",
	}
	for _, want := range []string{"priority", "exact", "long", "a-short", "b-short", "0-any", "negative", ""} {
		if got := winner(parse(t, sources).Route(request(`{"schema":"shop.order.v1"}`))); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		delete(sources, want)
	}
}

// The evaluator stops at the first match of a presorted list. This compares it with
// ranking every rule, and the explanation with both.
func TestTheWinnerIsTheBestMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schemas := rapid.SampledFrom([]string{"a", "a.b", "a.b.c", "b"})
		schema, n := schemas.Draw(t, "schema"), rapid.IntRange(0, 2).Draw(t, "n")
		sources, want, best := map[string]string{}, "", []int(nil)
		for i := range rapid.IntRange(1, 8).Draw(t, "rules") {
			id := fmt.Sprint("r", i)
			priority := rapid.IntRange(0, 1).Draw(t, "priority")
			least := rapid.IntRange(0, 2).Draw(t, "least")
			named, when, specificity := rapid.SliceOfN(schemas, 0, 2).Draw(t, "named"), "", 0
			if len(named) > 0 {
				when, specificity = fmt.Sprintf("schema_prefixes: [%s],", strings.Join(named, ",")), -1
			}
			for _, prefix := range named {
				if strings.HasPrefix(schema, prefix) {
					specificity = max(specificity, len(prefix))
				}
			}
			if len(named) == 1 && rapid.Bool().Draw(t, "exact") {
				when, specificity = "schema: "+named[0]+",", -1
				if named[0] == schema {
					specificity = 100
				}
			}
			sources[id] = fmt.Sprintf("priority: %d\nwhen: {%s facts: [{path: n, op: gte, value: %d}]}", priority, when,
				least)
			if rank := []int{priority, specificity}; specificity >= 0 && n >= least && slices.Compare(rank, best) > 0 {
				want, best = id, rank
			}
		}
		set, in := parse(t, sources), request(fmt.Sprintf(`{"schema":%q,"n":%d}`, schema, n))
		explained, losses := set.Explain(in)
		got := winner(set.Route(in))
		if got != want || winner(explained) != want || len(losses) != len(sources)-min(1, len(want)) {
			t.Fatalf("Route gives %q and Explain %q with %v; want %q", got, winner(explained), losses, want)
		}
	})
}

func TestSelectors(t *testing.T) {
	in := request("now", `{"id":9007199254740993,"name":"kim"}`, `{"schema":"s","rows":[{"n":1},{"n":2}],"nil":null}`,
		"new.pdf")
	in.Earlier = func(*rules.Rule) [][]*sluicev1.Part {
		return [][]*sluicev1.Part{parts("before", `{"name":"lee","old":{"a":1}}`, "old.pdf")}
	}
	in.Prev = &meshv1.Result{Parts: parts("checked", `{"ok":{"a":true}}`, `{"second":1}`)}
	for _, tt := range []struct{ selectors, want string }{
		{
			"", `now|{"id":9007199254740993,"name":"kim"}|{"schema":"s","rows":[{"n":1},{"n":2}],"nil":null}|new.pdf|` +
				`{"channel":"web"}`,
		},
		{"text: $user.text", "now"},
		{"text: $context.text", "before\nnow"},
		{"text: $context.data.name", "kim"},
		{"text: $prev.text, files: $prev.files", "checked"},
		{"text: $5 off", "$5 off"},
		{"text: $$user.text", "$user.text"},
		{"files: $context.files", "old.pdf|new.pdf"},
		{"data: $context.data.old", `{"a":1}`},
		{"data: $prev.data", `{"ok":{"a":true}}`},
		{"data: $prev.data_parts", `{"ok":{"a":true}}|{"second":1}`},
		{"data: $data.ok", `{"a":true}`},
		{"data: $facts", `{"ok":{"a":true}}`},
		{
			`data: [{id: $user.data.id, ns: "$user.data.rows[].n", k: [1, {}, $prev.text]}, {}]`,
			`{"id":9007199254740993,"ns":[1,2],"k":[1,{},"checked"]}|{}`,
		},
		{`data: {names: "$context.data[].name"}`, `{"names":["lee","kim"]}`},
		{"text: hi, metadata: {who: $user.data.name}", `hi|{"who":"kim"}`},
		{"data: {a: 1}, request_data_schema: label", `{"a":1}@label`},
		{"data: {schema: own}, request_data_schema: label", `{"schema":"own"}`},
		{"text: $user.data.id", "$user.data.id is not a string"},
		{"data: $user.data.name", "$user.data.name is not an object or a list"},
		{"text: hi, metadata: $user.data.rows", "$user.data.rows is not an object"},
		{"data: {a: $user.data.old}", "$user.data.old is missing"},
		{"data: {a: $user.data.nil}", "$user.data.nil is missing"},
		{"files: $prev.files", "the selectors name no part, so there is nothing to send"},
	} {
		match, losses := parse(t, map[string]string{
			"r": "when: {source: result}\nthen: {call: a, " + tt.selectors + "}",
		}).Explain(in)
		var got []string
		if match == nil {
			got = append(got, strings.TrimPrefix(losses[0].Reason, "it matches, but "))
		} else {
			for _, p := range match.Input.GetParts() {
				got = append(got, p.GetText()+string(p.GetData())+p.GetFilename())
				if p.GetMetadata() != nil {
					got[len(got)-1] += "@" + p.Schema()
				}
			}
			got = append(got, string(match.Input.GetMetadata()))
		}
		if got := strings.TrimSuffix(strings.Join(got, "|"), "|"); got != tt.want {
			t.Errorf("%s:\n got %s\nwant %s", tt.selectors, got, tt.want)
		}
	}
}

func TestGate(t *testing.T) {
	gate := parse(t, map[string]string{"r": `then:
  agentic: p
  call: a
  response_data_schema: s
  result_gate:
    - { when: [{ path: status, op: eq, value: done }, { path: answer, op: non_empty }], action: complete }
    - { when: [{ path: status, op: eq, value: busy }, { path: wait, op: exists }], when_mode: any, action: retry, ` +
		`retry: { max: 2 } }
    - { when: [{ path: "hits[]", op: empty }], action: respond, text: Nothing. }
  on_exhausted: compose`}).Get("r").Gate
	for _, tt := range []struct {
		result  string
		retries int
		want    string
	}{
		{`{"status":"done","answer":"yes","wait":1}`, 0, "complete"},
		{`{"schema":"s","status":"done","answer":0}`, 0, "complete"},
		{`{"schema":"other","status":"done","answer":"yes"}`, 0, "compose"},
		{`{"status":"done","answer":" ","hits":[]}`, 0, "respondNothing."},
		{`{"wait":1}`, 1, "retry"},
		{`{"status":"busy"}`, 2, "compose"},
		{`{"hits":[1]}`, 0, "compose"},
		{"only text", 0, "compose"},
	} {
		if got := gate.Decide(parts(tt.result), "s", tt.retries); got.Kind+got.Text != tt.want {
			t.Errorf("%s after %d retries: got %v, want %s", tt.result, tt.retries, got, tt.want)
		}
	}
}

// A rule that parses must evaluate on any data, and pass on only valid JSON.
func FuzzRule(f *testing.F) {
	for _, source := range []string{
		"when:\n  schema_prefixes: [a]\n  facts:\n    - path: a[?b=1].c\n      op: in\n      value: [1, x]\n" +
			"then: {call: a, data: {k: [$facts.a, $user.text]}}",
		"then:\n  sequence:\n    - {id: a, call: a, text: $user.data.a}\n" +
			"    - {id: b, call: a, data: $prev.data, metadata: $data}",
		"then: {agentic: p, call: a, response_data_schema: s, on_exhausted: compose, result_gate: [{when: [{path: a, " +
			"op: empty}], action: retry}]}",
	} {
		f.Add(source, `{"schema":"a","a":[{"b":1,"c":"x"}]}`)
	}
	f.Fuzz(func(t *testing.T, source, data string) {
		report := new(document.Report)
		text, err := document.Text([]byte("---\ntype: routing_rule\n" + source + "\n---"))
		set := rules.Parse(report, document.Files{"okf/routing_rule__r.md": text}, "okf", anyName)
		if err != nil || report.Err() != nil || !json.Valid([]byte(data)) {
			return
		}
		in := rules.Input{Request: &sluicev1.Message{Parts: append(parts("hi"), sluicev1.DataPart([]byte(data)))}}
		match, losses := set.Explain(in)
		if winner(match) != winner(set.Route(in)) || (match == nil) != (len(losses) == 1) {
			t.Fatalf("Explain gives %v and %v", match, losses)
		}
		if match != nil {
			if _, err := sluicev1.MarshalJSON(match.Input); err != nil {
				t.Fatal(err)
			}
		}
	})
}
