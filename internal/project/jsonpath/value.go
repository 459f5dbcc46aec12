package jsonpath

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

// Value is a JSON value that is taken apart when it is first read, so that a thousand
// paths scan it once. Keys and strings are compared in composed form. A nil Value is one
// that is missing. A Value is for one goroutine, unless it came from Constant.
type Value struct {
	opened bool
	text   string
	lower  string
	items  []*Value
	json   gjson.Result
	fields map[string]*Value
}

// Of returns the value of valid JSON, or nil for none.
func Of(json []byte) *Value {
	if r := gjson.ParseBytes(json); r.Exists() {
		return &Value{json: r}
	}
	return nil
}

// Constant is Of for a value that goroutines share.
func Constant(json []byte) *Value {
	v := Of(json)
	v.openAll()
	return v
}

// String returns a string value.
func String(text string) *Value { return &Value{json: gjson.Result{Type: gjson.String, Str: text}} }

// List returns a list of values.
func List(items ...*Value) *Value {
	return &Value{json: gjson.Result{Type: gjson.JSON}, opened: true, items: items}
}

func (v *Value) open() {
	if !v.opened {
		v.takeApart()
	}
}

func (v *Value) takeApart() {
	v.opened = true
	switch {
	case v.json.Type == gjson.String:
		v.text = norm.NFC.String(v.json.Str)
	case v.json.IsArray():
		for _, item := range v.json.ForEach {
			v.items = append(v.items, &Value{json: item})
		}
	case v.json.IsObject():
		// Of two equal keys the last counts, as it does for the agent that gets the data.
		v.fields = map[string]*Value{}
		for key, field := range v.json.ForEach {
			v.fields[norm.NFC.String(key.Str)] = &Value{json: field}
		}
	}
}

func (v *Value) openAll() {
	v.Lower()
	for _, item := range v.Items() {
		item.openAll()
	}
	if v.IsObject() {
		for _, field := range v.fields {
			field.openAll()
		}
	}
}

// IsNull reports whether the value is null or missing.
func (v *Value) IsNull() bool { return v == nil || v.json.Type == gjson.Null }

// IsObject reports whether the value has keys.
func (v *Value) IsObject() bool { return v != nil && v.json.IsObject() }

// IsList reports whether the value has items.
func (v *Value) IsList() bool { return v != nil && v.json.Type == gjson.JSON && !v.json.IsObject() }

// IsEmpty reports whether the value is missing, null, blank text, [] or {}.
func (v *Value) IsEmpty() bool {
	if text, ok := v.Text(); ok {
		return strings.TrimSpace(text) == ""
	}
	return v.IsNull() || v.json.Type == gjson.JSON && len(v.Items())+len(v.fields) == 0
}

// Field returns the value under a key of an object.
func (v *Value) Field(key string) *Value {
	if v == nil {
		return nil
	}
	v.open()
	return v.fields[key]
}

// Items returns the values of a list.
func (v *Value) Items() []*Value {
	if v == nil {
		return nil
	}
	v.open()
	return v.items
}

// Text returns a string value in composed form.
func (v *Value) Text() (text string, ok bool) {
	if v == nil || v.json.Type != gjson.String {
		return "", false
	}
	v.open()
	return v.text, true
}

// Lower returns a string value in composed form and in small letters, and "" for any other.
func (v *Value) Lower() string {
	text, _ := v.Text()
	if text == "" {
		return ""
	}
	if v.lower == "" {
		v.lower = strings.ToLower(text)
	}
	return v.lower
}

// Verbatim returns a string value as it came, which is how it is passed on.
func (v *Value) Verbatim() (text string, ok bool) {
	if v == nil {
		return "", false
	}
	return v.json.Str, v.json.Type == gjson.String
}

// JSON returns the value as it was written.
func (v *Value) JSON() string {
	switch {
	case v == nil:
		return "null"
	case v.json.Raw != "":
		return v.json.Raw
	case v.json.Type == gjson.String:
		return string(gjson.AppendJSONString(nil, v.json.Str))
	}
	items := make([]string, len(v.items))
	for i, item := range v.items {
		items[i] = item.JSON()
	}
	return "[" + strings.Join(items, ",") + "]"
}

// Equal reports whether two values are there, have one type, and are the same.
func (v *Value) Equal(w *Value) bool {
	switch {
	case v == nil || w == nil || v.json.Type != w.json.Type:
		return false
	case v.json.Type == gjson.String:
		v.open()
		w.open()
		return v.text == w.text
	case v.json.Type == gjson.Number:
		order, _ := v.Compare(w)
		return order == 0
	case v.IsList() != w.IsList() || !slices.EqualFunc(v.Items(), w.Items(), (*Value).Equal) ||
		len(v.fields) != len(w.fields):
		return false
	}
	for key, field := range v.fields {
		if !field.Equal(w.fields[key]) {
			return false
		}
	}
	return true
}

// Compare orders two numbers or two strings. Nothing else has an order.
func (v *Value) Compare(w *Value) (order int, ok bool) {
	if a, ok := v.Text(); ok {
		b, ok := w.Text()
		return strings.Compare(a, b), ok
	}
	if v == nil || w == nil || v.json.Type != gjson.Number || w.json.Type != gjson.Number {
		return 0, false
	}
	// Past 2^53 neighbouring integers, such as ids, share one float64.
	n := v.json.Num
	if n == w.json.Num && math.Abs(n) >= 1<<53 && len(v.json.Raw)+len(w.json.Raw) < 1000 && !math.IsInf(n, 0) {
		a, aok := new(big.Rat).SetString(v.json.Raw)
		b, bok := new(big.Rat).SetString(w.json.Raw)
		if aok && bok {
			return a.Cmp(b), true
		}
	}
	return cmp.Compare(v.json.Num, w.json.Num), true
}
