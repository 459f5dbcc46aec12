package guard

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/view"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/say"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// MaxCharacters is the most that one check or one stream reads. More is an error with the
// code CONTRACT_VIOLATION: content is never cut and passed.
const MaxCharacters = 50_000

// Field names the place in a part where a value was found.
type Field string

// The fields.
const (
	FieldText      Field = "text"
	FieldData      Field = "data"
	FieldURL       Field = "url"
	FieldFilename  Field = "filename"
	FieldMediaType Field = "media_type"
	FieldMetadata  Field = "metadata"
)

// A unit is one string that the rules see: adjacent text parts joined, one key or value
// of some JSON, or one attribute of a part.
type unit struct {
	view.View
	part  int // the index of its first part, or -1 for the message's metadata
	field Field
	hits  []hit

	// For text: where each of its parts ends, and where separate texts meet.
	ends, joins []int
	// For JSON: where it stands, without its quotes, the key that it is the value of, and the
	// key of the object that has this key.
	start, end    int
	quoted, isKey bool
	label, parent string
	// number is set for a string that is to lose its quotes.
	number bool
}

// A projection is everything of a message that the rules see.
type projection struct {
	side       Side
	units      []*unit
	characters int
	unlimited  bool
	err        error // the first reason why it is incomplete
}

func (o *Options) inspects(kind string) bool {
	return o.InspectParts == nil || slices.Contains(o.InspectParts, kind)
}

func project(m *sluicev1.Message, o *Options) *projection {
	p := &projection{side: o.Side, unlimited: o.replaces}
	parts := m.GetParts()
	for i, part := range parts {
		kind := "file"
		switch {
		case part.IsText():
			kind = "text"
		case part.IsData():
			kind = "data"
		case part.GetBlob() != nil && !part.IsFile():
			p.err = fault.New(sluicev1.CodeInternalError,
				errors.New("a text or data blob was not loaded before its check"))
		}
		if !o.inspects(kind) || p.err != nil {
			continue
		}
		if part.IsText() && (i == 0 || !parts[i-1].IsText()) {
			p.addText(parts, i)
		}
		p.addJSON(i, FieldData, part.GetData())
		p.add(unit{View: view.URL(part.GetUrl()), part: i, field: FieldURL})
		p.add(unit{View: view.View{Text: part.GetFilename()}, part: i, field: FieldFilename})
		p.add(unit{View: view.View{Text: part.GetMediaType()}, part: i, field: FieldMediaType})
		p.addJSON(i, FieldMetadata, part.GetMetadata())
	}
	if o.inspects("data") {
		p.addJSON(-1, FieldMetadata, m.GetMetadata())
	}
	return p
}

// count takes text towards the limit.
func (p *projection) count(text string) {
	if !utf8.ValidString(text) {
		p.malformed("error.not_utf8")
	}
	p.grow(utf8.RuneCountInString(text))
}

func (p *projection) grow(characters int) {
	p.characters += characters
	if p.characters > MaxCharacters && !p.unlimited && p.err == nil {
		p.err = fault.Public(sluicev1.CodeContractViolation, "error.too_long", "limit", MaxCharacters)
	}
}

func (p *projection) malformed(sentence say.Key) {
	p.err = fault.Public(sluicev1.CodeInvalidRequest, sentence)
	if p.side == Output {
		p.err = fault.Public(sluicev1.CodeContractViolation, sentence)
	}
}

func (p *projection) add(u unit) {
	if u.Text != "" {
		p.count(u.Text)
		p.units = append(p.units, new(u))
	}
}

func (p *projection) addText(parts []*sluicev1.Part, first int) {
	u := unit{part: first, field: FieldText}
	for i, end := first, 0; i < len(parts) && parts[i].IsText(); i++ {
		u.joins = append(append(u.joins, end), joinsOf(parts[i], end)...)
		end += len(parts[i].GetText())
		u.ends = append(u.ends, end)
	}
	u.Text = sluicev1.Text(parts[first : first+len(u.ends)])
	p.add(u)
}

// joinsOf returns where the separate texts within a part start, if it starts at offset.
func joinsOf(part *sluicev1.Part, offset int) (joins []int) {
	for _, at := range part.GetJoins() {
		if int(at) < len(part.GetText()) {
			joins = append(joins, offset+int(at))
		}
	}
	return joins
}

// addJSON adds each key and value in the order of the bytes, repeated keys too.
func (p *projection) addJSON(part int, field Field, data []byte) {
	if len(data) == 0 {
		return
	}
	if !json.Valid(data) {
		p.malformed("error.not_json")
		return
	}
	const space = " \t\r\n"
	s, label := string(data), ""
	parents := []string{""}
	for i := 0; i < len(s) && p.err == nil; i++ {
		switch s[i] {
		case '{':
			parents = append(parents, label)
		case '}':
			label, parents = parents[len(parents)-1], parents[:len(parents)-1]
		}
		if strings.IndexByte("{}[],:"+space, s[i]) >= 0 {
			continue
		}
		u := unit{part: part, field: field, quoted: s[i] == '"', start: i}
		if u.quoted {
			for u.start, i = i+1, i+1; s[i] != '"'; i++ {
				if s[i] == '\\' {
					i++
				}
			}
			u.end, u.isKey = i, strings.HasPrefix(strings.TrimLeft(s[i+1:], space), ":")
		} else {
			for i+1 < len(s) && strings.IndexByte("}],"+space, s[i+1]) < 0 {
				i++
			}
			u.end = i + 1
		}
		u.View = view.JSON(s[u.start:u.end])
		if u.isKey {
			label = u.Text
		} else {
			u.label, u.parent = label, parents[len(parents)-1]
		}
		p.add(u)
	}
}
