package fields

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A Change is one value before and after an edit, as JSON. One that is not there is empty.
type Change struct{ Path, Before, After string }

// An Edit is what a form comes to.
type Edit struct {
	// Arguments has each top-level argument with a change in it, or is nil.
	Arguments json.RawMessage
	Changes   []Change
	// Wrong is the first field that cannot be read. Nothing else counts if it is set.
	Wrong *Field
}

// Read puts what a browser sent into a form, and returns the edit. A control that was not sent is unchanged.
func (f *Field) Read(sent url.Values) Edit {
	r := reader{sent: sent}
	var members []string
	for _, member := range f.Fields {
		if value := r.value(member); value != member.raw {
			members = append(members, member.key+":"+value)
		}
	}
	if len(members) > 0 {
		r.Arguments = json.RawMessage("{" + strings.Join(members, ",") + "}")
	}
	return r.Edit
}

type reader struct {
	Edit
	sent url.Values
}

// value returns a field as JSON, or "" if it is not there.
func (r *reader) value(f *Field) string {
	f.Nulled = f.Nullable && r.sent.Has(f.Name+".null")
	f.Removed = f.Removable && r.sent.Has(f.Name+".remove")
	before, value := r.Edit, f.raw
	switch f.Kind {
	case Object:
		value = r.object(f)
	case List:
		value = r.list(f)
	case Text, Number, Choice:
		value = r.scalar(f)
	}
	if f.Nulled || f.Removed {
		r.Edit, value = before, "null"
	}
	if f.Removed {
		value = ""
	}
	// A value that comes or goes as a whole is one change.
	whole := f.Blank || f.Nulled || f.Removed || f.Kind != Object && f.Kind != List
	if whole && value != f.raw {
		r.Changes = append(r.Changes[:len(before.Changes)], Change{f.Path, f.raw, value})
	}
	return value
}

func (r *reader) scalar(f *Field) string {
	if r.sent.Has(f.Name) {
		f.Text = strings.ReplaceAll(r.sent.Get(f.Name), "\r\n", "\n")
	}
	text := f.Text
	if f.Kind != Text {
		text = strings.TrimSpace(text)
	}
	if text == f.Was {
		return f.raw
	}
	value, valid := f.parse(text)
	if !valid {
		f.Wrong, r.Wrong = true, cmp.Or(r.Wrong, f)
		return f.raw
	}
	return value
}

func (f *Field) parse(text string) (value string, valid bool) {
	switch {
	case f.Kind == Choice:
		at, err := strconv.Atoi(text)
		if err != nil || at < 0 || at >= len(f.Options) {
			return "", false
		}
		return f.Options[at], true
	case f.Kind == Number:
		return text, json.Valid([]byte(text)) && gjson.Parse(text).Type == gjson.Number
	case f.Escaped:
		value = `"` + strings.ReplaceAll(text, "\n", `\n`) + `"`
		return value, json.Valid([]byte(value)) && utf8.ValidString(text)
	}
	return quote(text), utf8.ValidString(text)
}

func (r *reader) object(f *Field) string {
	var members []string
	changed := false
	for _, member := range f.Fields {
		value := r.value(member)
		changed = changed || value != member.raw
		value = cmp.Or(value, member.filler)
		if value != "" {
			members = append(members, member.key+":"+value)
		}
	}
	if !changed {
		return f.raw
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (r *reader) list(f *Field) string {
	var items []string
	changed := false
	for _, item := range slices.Concat(f.Fields, f.Spares) {
		value := r.value(item)
		changed = changed || value != item.raw
		if value != "" {
			items = append(items, value)
		}
	}
	if !changed {
		return f.raw
	}
	return "[" + strings.Join(items, ",") + "]"
}

// Adding reports whether something has been typed into a list's spare items.
func (f *Field) Adding() bool { return slices.ContainsFunc(f.Spares, (*Field).typedIn) }

func (f *Field) typedIn() bool {
	return f.Text != "" || f.Adding() || slices.ContainsFunc(f.Fields, (*Field).typedIn)
}
