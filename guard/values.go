package guard

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/guard/internal/pii"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// MaxValueBytes is the size of the longest value that is tokenized. A longer one is masked.
const MaxValueBytes = 2048

var madeUp = regexp.MustCompile(`\d{6}`)

// Value is what a placeholder stands for.
type Value struct {
	// Placeholder is such as <PHONE_NUMBER_1>, and Type is one of [PlaceholderTypes].
	Placeholder, Type string
	// Text is the value as it was first written, without escapes. Identity is the same for all of its spellings.
	Text, Identity string
	// Number is set if it was a number in JSON.
	Number bool
}

// Spellings returns the usual ways to write the value: the first one, and for a number those with other separators.
// All come as strings, and then as JSON numbers where their text allows. A pattern holds only of a string.
func (v Value) Spellings() (all []Value) {
	texts := pii.Spellings(v.Type, v.Text, v.Identity)
	for _, v.Number = range []bool{false, true} {
		for _, v.Text = range texts {
			all = append(all, v)
		}
	}
	return all
}

// Values are those of one conversation. They are safe for concurrent use, and nil reads as none.
type Values struct {
	mu            sync.Mutex
	byPlaceholder map[string]Value
	byIdentity    map[[2]string]string
	list          []Value
	// last has the highest number that each type has had.
	last map[string]int
	// known finds the values that are not short. It is nil until it is needed.
	known *pii.Known
}

// NewValues returns values that begin with those which [Values.All] has returned earlier.
func NewValues(earlier ...Value) *Values {
	vs := &Values{byPlaceholder: map[string]Value{}, byIdentity: map[[2]string]string{}, last: map[string]int{}}
	for _, v := range earlier {
		vs.put(v)
	}
	return vs
}

func (vs *Values) put(v Value) {
	vs.byPlaceholder[v.Placeholder] = v
	vs.byIdentity[[2]string{v.Type, v.Identity}] = v.Placeholder
	vs.list, vs.known = append(vs.list, v), nil
	vs.skip(v.Placeholder)
}

// Skip has Add go on from the numbers of some placeholders, whose values may have been lost.
func (vs *Values) Skip(placeholders ...string) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	for _, placeholder := range placeholders {
		// A model has made up any longer number, and those after it might not fit in a placeholder.
		if !madeUp.MatchString(placeholder) {
			vs.skip(placeholder)
		}
	}
}

func (vs *Values) skip(placeholder string) {
	name := strings.Trim(placeholder, "<>")
	if at := strings.LastIndexByte(name, '_'); at > 0 {
		number, _ := strconv.Atoi(name[at+1:])
		vs.last[name[:at]] = max(vs.last[name[:at]], number)
	}
}

// Add returns the placeholder of a value, which is the next of its type unless the value has one already.
func (vs *Values) Add(v Value) string {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if placeholder, has := vs.byIdentity[[2]string{v.Type, v.Identity}]; has {
		return placeholder
	}
	v.Placeholder = "<" + v.Type + "_" + strconv.Itoa(vs.last[v.Type]+1) + ">"
	vs.put(v)
	return v.Placeholder
}

// PlaceholderOf returns the placeholder that a value has, or "".
func (vs *Values) PlaceholderOf(v Value) string {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return vs.byIdentity[[2]string{v.Type, v.Identity}]
}

// All returns the values, oldest first.
func (vs *Values) All() []Value {
	if vs == nil {
		return nil
	}
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return slices.Clone(vs.list)
}

// Get returns the value for which a placeholder stands.
func (vs *Values) Get(placeholder string) (_ Value, known bool) {
	if vs == nil {
		return Value{}, false
	}
	vs.mu.Lock()
	defer vs.mu.Unlock()
	v, known := vs.byPlaceholder[placeholder]
	return v, known
}

// In returns the placeholders in the text and data of the parts for which there is a value.
func (vs *Values) In(parts ...*sluicev1.Part) []string {
	if vs == nil {
		return nil
	}
	return slices.DeleteFunc(Placeholders(parts...), func(placeholder string) bool {
		_, known := vs.Get(placeholder)
		return !known
	})
}

// Where returns some of the values, to be read only.
func (vs *Values) Where(wanted func(Value) bool) *Values {
	return NewValues(slices.DeleteFunc(vs.All(), func(v Value) bool { return !wanted(v) })...)
}

// Reveal returns a message with the values in the place of their placeholders, in its text and data. It
// returns m itself if there is none.
func (vs *Values) Reveal(m *sluicev1.Message) *sluicev1.Message {
	if vs == nil {
		return m
	}
	return fill(m, contentOf(m), func(u *unit, written string) string {
		v, _ := vs.Get(unescaper.Replace(written))
		isNumber := v.Number && gjson.Valid(v.Text) && gjson.Parse(v.Text).Type == gjson.Number
		u.number = isNumber && u.field == FieldData && !u.isKey && u.Text == written
		return v.spelledLike(written)
	})
}

// spelledLike escapes a value for JSON if its placeholder was.
func (v Value) spelledLike(written string) string {
	if strings.HasPrefix(written, `\u`) {
		return escapeJSON(v.Text)
	}
	return v.Text
}

// Conceal returns a message with the placeholders in the place of their values, however those are grouped or
// escaped. It returns m itself if there is none. A short value, such as a PIN, could be any other number: it
// counts only if its placeholder is among those given.
func (vs *Values) Conceal(m *sluicev1.Message, given ...string) (*sluicev1.Message, error) {
	if len(vs.All()) == 0 {
		return m, nil
	}
	return vs.concealer(given).replace(m)
}

// Concealer returns a stream whose segments add up to what Conceal returns. They keep their joins.
func (vs *Values) Concealer(given ...string) *Stream { return vs.concealer(given).Stream(0) }

func (vs *Values) concealer(given []string) *Guard {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	known := vs.known
	if known == nil || len(given) > 0 {
		known = new(pii.Known)
		for _, v := range vs.list {
			if !pii.IsShort(v.Text) || slices.Contains(given, v.Placeholder) {
				known.Add(v.Placeholder, v.Type, v.Text, v.Identity)
			}
		}
	}
	if len(given) == 0 {
		vs.known = known
	}
	return replacer(false, known.Finder(anyPlaceholder()))
}
