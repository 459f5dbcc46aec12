package fields_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/services/hitl/staff/internal/fields"
)

// A browser changes what it is given, and sends each line break as CR LF.
var asSent = strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n", "\x00", "\ufffd")

func controls(f *fields.Field) (all []*fields.Field) {
	if slices.Contains([]string{fields.Text, fields.Number, fields.Choice}, f.Kind) {
		return []*fields.Field{f}
	}
	for _, inner := range slices.Concat(f.Fields, f.Spares) {
		all = append(all, controls(inner)...)
	}
	return all
}

func untouched(form *fields.Field) url.Values {
	sent := url.Values{}
	for _, f := range controls(form) {
		sent.Set(f.Name, asSent.Replace(f.Text))
	}
	return sent
}

func open(arguments, schema string) *fields.Field {
	return fields.New([]byte(arguments), []byte(schema), func(name string) bool { return name == "customer" })
}

func anyJSON(t *rapid.T, depth int) string {
	text := func() string {
		quoted, _ := json.Marshal(rapid.String().Draw(t, "text"))
		return string(quoted)
	}
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case kind == 0:
		return text()
	case kind == 1, depth == 0:
		return rapid.SampledFrom([]string{
			"null", "true", "false", "9007199254740993", "1.10", "-0", "1E+400", `""`, `" "`, `"\n"`, `"a\r\nb"`,
			`"\ud800"`, `"\u0041\/"`, `"\u202e"`, `"<PHONE_NUMBER_1>"`, "[]", "{}",
		}).Draw(t, "value")
	default:
		var members []string
		for i := range rapid.IntRange(1, 4).Draw(t, "members") {
			members = append(members, anyJSON(t, depth-1))
			if kind == 3 {
				members[i] = fmt.Sprintf(`"%d%s:%s`, i, text()[1:], members[i])
			}
		}
		if kind == 3 {
			return "{" + strings.Join(members, ",") + "}"
		}
		return "[" + strings.Join(members, ",") + "]"
	}
}

func TestAllThatNobodyChangedKeepsItsBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arguments := fmt.Sprintf(`{"all":[%s,{"it":7,"rest":%s}]}`, anyJSON(t, 3), anyJSON(t, 3))
		form := open(arguments, "")
		sent := untouched(form)
		if edit := form.Read(sent); edit.Arguments != nil || edit.Changes != nil || edit.Wrong != nil {
			t.Fatalf("an untouched form comes to %+v", edit)
		}
		sent.Set("a.0.1.0", "8")
		edit := form.Read(sent)
		if want := strings.Replace(arguments, `{"it":7,`, `{"it":8,`, 1); string(edit.Arguments) != want ||
			len(edit.Changes) != 1 {
			t.Fatalf("got %s with %v, want %s", edit.Arguments, edit.Changes, want)
		}
	})
}

func TestWhatIsTypedIsWhatIsSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typed := strings.NewReplacer("\r", "", "\x00", "").Replace(rapid.String().Draw(t, "typed"))
		edit := open(`{"note":"before"}`, "").Read(url.Values{"a.0": {asSent.Replace(typed)}})
		if got := gjson.GetBytes(edit.Arguments, "note"); got.Type != gjson.String || got.Str != typed {
			t.Fatalf("%q is sent as %s", typed, edit.Arguments)
		}
	})
}

func TestEdits(t *testing.T) {
	const (
		plain = `{"n":1,"customer":"kim","s":"a\r\nb","b":true,"none":null,` +
			`"items":[{"sku":"A","n":1,"tags":["x"],"note":null}],"a.b \"c\"":"x"}`
		described = `{"how":"card","to":{"city":"Seoul"},"limit":5,"memo":null}`
		schema    = `{"$defs":{"to":{"type":"object",
			"properties":{"city":{"type":"string"},"via":{"$ref":"#/$defs/to"}}}},
			"properties":{"how":{"enum":["cash","card"]},"to":{"$ref":"#/$defs/to"},"limit":{"type":["integer","null"]},
			"memo":{"anyOf":[{"type":"string"},{"type":"null"}]},"customer":{"type":"string"},
			"rush":{"type":"boolean"},"ids":{"type":"array","items":{"type":"integer"}}}}`
	)
	for _, c := range []struct{ arguments, schema, sent, want string }{
		{plain, "", "a.0=+1+", ""},
		{plain, "", "a.0=12345678901234567890.10", `{"n":12345678901234567890.10}`},
		{plain, "", "a.0=1,000", "wrong: n"},
		{plain, "", "a.0=", "wrong: n"},
		{plain, "", `a.0="1"`, "wrong: n"},
		{plain, "", "a.1=lee&a.4=x&a.0.null=1&a.0.remove=1", ""},
		{plain, "", `a.2=a\r\nc`, `{"s":"a\r\nc"}`},
		{plain, "", `a.2=a","n":"2`, "wrong: s"},
		{plain, "", "a.3=1", `{"b":false}`},
		{plain, "", "a.3=2", "wrong: b"},
		{plain, "", "a.6=", `{"a.b \"c\"":""}`},
		{plain, "", "a.6=%FF", `wrong: a.b "c"`},
		{plain, "", "a.5.0.remove=1&a.5.0.1=oops", `{"items":[]}`},
		{plain, "", "a.5.0.remove=1&a.5.2.1=2", `{"items":[{"sku":"","n":2,"tags":[],"note":null}]}`},
		{plain, "", "a.5.0.2.1=y", `{"items":[{"sku":"A","n":1,"tags":["x","y"],"note":null}]}`},
		{described, schema, "a.0=1", ""},
		{described, schema, "a.0=0&a.2.null=1&a.3=네", `{"how":"cash","limit":null,"memo":"네"}`},
		{described, schema, "a.1.1.0=Busan", `{"to":{"city":"Seoul","via":{"city":"Busan"}}}`},
		{described, schema, "a.4=lee&a.5=0&a.6.0=7", `{"rush":true,"ids":[7]}`},
	} {
		form := open(c.arguments, c.schema)
		sent, _ := url.ParseQuery(c.sent)
		for name, values := range untouched(form) {
			sent[name] = append(sent[name], values...)
		}
		edit := form.Read(sent)
		got := string(edit.Arguments)
		if edit.Wrong != nil {
			got = "wrong: " + edit.Wrong.Path
		}
		if got != c.want || (got == "") != (len(edit.Changes) == 0) && edit.Wrong == nil {
			t.Errorf("%s gives %s with %v, want %s", c.sent, got, edit.Changes, c.want)
		}
	}
}

func TestAHugeListIsKeptBesideAnEdit(t *testing.T) {
	arguments := `{"ids":[` + strings.Repeat("7,", 20_000) + `7],"amount":1}`
	form := open(arguments, "")
	sent := untouched(form)
	if _, err := url.ParseQuery(sent.Encode()); err != nil {
		t.Fatal(err)
	}
	sent.Set("a.1", "2")
	if got := string(form.Read(sent).Arguments); got != `{"amount":2}` {
		t.Errorf("got %.80s", got)
	}
}
