// Package fields turns a call's arguments into a form, by their schema or else their values, and what comes
// back into an edit. Whatever nobody changed keeps its bytes.
package fields

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/printable"
	"github.com/sluice/sluice/internal/turn/pause"
)

// The kinds of field.
const (
	Text   = "text"
	Number = "number"
	Choice = "choice"
	Object = "object"
	List   = "list"
	// Pinned, Null and TooMany are only shown: the project fixes the value, nothing says what else it may
	// be, or the form is full.
	Pinned  = "pinned"
	Null    = "null"
	TooMany = "too_many"
)

const (
	// mostFields keeps a form, with its check boxes, under the 10,000 values that net/url reads.
	mostFields = 3000
	// spares is how many items one edit can add to a list.
	spares = 3
	// deepestBlank is how far a value that is not there is spelt out, since a schema may refer to itself.
	deepestBlank = 3
)

// A Field is one value, which may not be there yet.
type Field struct {
	// Name is the control's. It holds no key, so any key will do.
	Name string
	// Label is its key or its place in a list, and Path all of them from the top.
	Label, Path string
	Kind, Hint  string
	// Was is what the control holds at first, and Text what it holds now.
	Was, Text string
	// Escaped says that the text is written as in JSON, since a browser would change or hide some of it.
	Escaped bool
	// Options are a choice's values as JSON. The control holds an index, or "".
	Options []string
	// Blank says that the value is missing or null, and stays so while its control is empty.
	Blank              bool
	Nullable, Nulled   bool
	Removable, Removed bool
	Wrong              bool
	Fields, Spares     []*Field

	// key and raw are JSON. A missing value has no raw, and is filler in a new object.
	key, raw, filler string
}

// A place is what is known of a value.
type place struct {
	value gjson.Result
	// sample is a neighbour in a list, whose form a new item takes.
	sample  gjson.Result
	schemas []gjson.Result
	// blank counts the missing values on the way here.
	blank int
}

type builder struct {
	schema pause.Schema
	fields int
}

// New returns the form of a JSON object. The schema may be empty.
func New(arguments, schema []byte, pinned func(name string) bool) *Field {
	b := &builder{schema: pause.SchemaOf(schema)}
	form := &Field{Name: "a"}
	b.fill(form, place{value: gjson.ParseBytes(arguments), schemas: b.schema.Top()})
	form.Nullable = false
	form.Fields = slices.DeleteFunc(form.Fields, func(f *Field) bool {
		if pinned(gjson.Parse(f.key).Str) {
			*f = Field{Name: f.Name, Label: f.Label, Kind: Pinned, Text: f.raw, key: f.key, raw: f.raw}
		}
		return f.Kind == Pinned && f.raw == ""
	})
	return form
}

func (b *builder) fill(f *Field, p place) {
	b.fields++
	types := typesOf(p.schemas)
	f.raw, f.Blank = p.value.Raw, p.value.Type == gjson.Null
	f.Nullable = !f.Blank && slices.Contains(types, "null")
	f.Hint = cmp.Or(first(p.schemas, "description").Str, first(p.schemas, "title").Str)
	kind := pause.TypeName(p.value)
	if f.Blank {
		p.blank++
		kind = blankType(p, types)
	}
	f.Options = choicesOf(p.schemas, kind)
	switch {
	case b.fields > mostFields, p.value.Type == gjson.JSON && b.fields+count(p.value) > mostFields && f.Path != "":
		f.Kind, f.Text = TooMany, f.raw
	case len(f.Options) > 0:
		f.choose(p.value)
	case kind == "string":
		f.Kind, f.Was = Text, p.value.Str
		f.Escaped = !survives(p.value.Str)
		if f.Escaped {
			f.Was = printable.Text(f.raw[1 : len(f.raw)-1])
		}
	case kind == "number", kind == "integer":
		f.Kind = Number
		if !f.Blank {
			f.Was = f.raw
		}
	case kind == "object" && p.blank <= deepestBlank:
		b.object(f, p)
	case kind == "array" && p.blank <= deepestBlank:
		b.list(f, p)
	default:
		f.Kind, f.Text = Null, f.raw
	}
	f.Text = cmp.Or(f.Text, f.Was)
	if len(p.schemas) == 0 && p.sample.Exists() {
		f.filler = map[string]string{"string": `""`, "array": "[]", "null": "null"}[pause.TypeName(p.sample)]
	}
}

// count returns how many values a value is made of.
func count(value gjson.Result) int {
	n := 1
	if value.Type == gjson.JSON {
		for _, inner := range value.ForEach {
			n += count(inner)
		}
	}
	return n
}

// survives reports whether a text is shown as it is, and comes back from a browser unchanged.
// U+FFFD may stand for half a surrogate pair.
func survives(text string) bool {
	return printable.Text(text) == text && !strings.ContainsRune(text, utf8.RuneError)
}

func (f *Field) choose(value gjson.Result) {
	f.Kind = Choice
	if f.Blank {
		return
	}
	at := slices.IndexFunc(f.Options, func(option string) bool {
		return option == value.Raw || value.Type == gjson.String && gjson.Parse(option).Value() == value.Str
	})
	if at < 0 {
		at, f.Options = len(f.Options), append(f.Options, value.Raw)
	}
	f.Was = strconv.Itoa(at)
}

func (b *builder) object(f *Field, p place) {
	f.Kind = Object
	seen := map[string]bool{}
	add := func(key gjson.Result, inner place) {
		if seen[key.Str] {
			return
		}
		seen[key.Str] = true
		label := key.Str
		if strings.TrimSpace(label) != label || label == "" {
			label = key.Raw
		}
		member := &Field{
			Name: f.Name + "." + strconv.Itoa(len(f.Fields)), Label: label, key: key.Raw,
			Path: strings.TrimPrefix(f.Path+" › "+label, " › "),
		}
		inner.schemas, inner.blank = b.schema.Member(p.schemas, key.Str), p.blank
		b.fill(member, inner)
		if member.raw != "" || member.filler != "" || member.takesInput() {
			f.Fields = append(f.Fields, member)
		}
	}
	if p.value.IsObject() {
		for key, value := range p.value.ForEach {
			add(key, place{value: value})
		}
	} else if p.sample.IsObject() {
		for key, value := range p.sample.ForEach {
			add(key, place{sample: value})
		}
	}
	for _, schema := range p.schemas {
		for key := range schema.Get("properties").ForEach {
			add(key, place{})
		}
	}
}

func (b *builder) list(f *Field, p place) {
	f.Kind = List
	var items, samples []gjson.Result
	if p.value.IsArray() {
		items = p.value.Array()
	} else if p.sample.IsArray() {
		samples = p.sample.Array()
	}
	item := func(at int, inner place) *Field {
		label := strconv.Itoa(at + 1)
		member := &Field{Name: f.Name + "." + strconv.Itoa(at), Label: "#" + label, Path: f.Path + " › " + label}
		inner.schemas, inner.blank = b.schema.Item(p.schemas, at), p.blank
		b.fill(member, inner)
		return member
	}
	var sample gjson.Result
	for at, value := range items {
		f.Fields = append(f.Fields, item(at, place{value: value}))
		f.Fields[at].Removable = f.Fields[at].Kind != TooMany
	}
	if all := slices.Concat(samples, items); len(all) > 0 {
		sample = all[len(all)-1]
	}
	for i := range max(1, spares-2*p.blank) {
		if spare := item(len(items)+i, place{sample: sample}); spare.takesInput() {
			f.Spares = append(f.Spares, spare)
		}
	}
}

func (f *Field) takesInput() bool {
	return f.Kind == Text || f.Kind == Number || f.Kind == Choice || len(f.Spares) > 0 ||
		slices.ContainsFunc(f.Fields, (*Field).takesInput)
}

// Rows returns the height of a text's control, for a browser that does not fit it to its content.
func (f *Field) Rows() int { return min(12, 1+strings.Count(f.Text, "\n")+len(f.Text)/80) }

// Option returns a choice's value as a person reads it.
func (f *Field) Option(at int) string {
	if value := gjson.Parse(f.Options[at]); value.Str != "" {
		return value.Str
	}
	return f.Options[at]
}

func quote(text string) string { return string(plainjson.Of(text)) }
