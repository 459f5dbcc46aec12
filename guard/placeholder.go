package guard

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/guard/internal/scan"
	"github.com/sluice/sluice/guard/internal/view"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// OtherType is the type of a tokenized value that a judge or Presidio has found, and no detector knows.
const OtherType = "OTHER"

// PlaceholderTypes returns the types that a placeholder can have.
func PlaceholderTypes() []string { return append(Types(), OtherType) }

var (
	typeNames = `(?:` + strings.Join(PlaceholderTypes(), "|") + `)`
	// inner is what stands between the brackets.
	inner = strings.ReplaceAll(typeNames+`_`, `_`, `\\?_`) + `\d{1,6}`
	// written is a placeholder as it is, or as an encoder of JSON, HTML or Markdown leaves it. A backslash before
	// it alone is a path's.
	written = `(?:(?:<|\\u003[cC]|&lt;|&#60;|&#x3[cC];)` + inner + `(?:>|\\u003[eE]|&gt;|&#62;|&#x3[eE];)|` +
		`\\<` + inner + `\\>)`
	// lookAlike is what a model might take for one, once it is folded and decoded.
	lookAlike = `(?i)[<‹〈《⟨] ?` + strings.ReplaceAll(typeNames+`_`, `_`, `[ _-]`) + `\d{1,9} ?[>›〉》⟩]`

	blank          = view.NewBlank(written)
	anyPlaceholder = sync.OnceValue(func() *scan.Machine { return scan.MustCompile(written, lookAlike) })

	unescaper = strings.NewReplacer(`\_`, "_",
		`\u003c`, "<", `\u003C`, "<", "&lt;", "<", "&#60;", "<", "&#x3c;", "<", "&#x3C;", "<", `\<`, "<",
		`\u003e`, ">", `\u003E`, ">", "&gt;", ">", "&#62;", ">", "&#x3e;", ">", "&#x3E;", ">", `\>`, ">")
	typeWords = regexp.MustCompile(`[A-Z]+`)
)

// PlaceholderType returns the type that a placeholder names.
func PlaceholderType(placeholder string) string {
	typ := strings.Join(typeWords.FindAllString(strings.ToUpper(unescaper.Replace(placeholder)), -1), "_")
	if !slices.Contains(Types(), typ) {
		return OtherType
	}
	return typ
}

// Placeholders returns those in the text and data of the parts, each once, in the order in which they appear.
func Placeholders(parts ...*sluicev1.Part) (found []string) {
	seen := map[string]bool{}
	for _, u := range contentOf(&sluicev1.Message{Parts: parts}).units {
		blank.Filler(func(written string) string {
			if placeholder := unescaper.Replace(written); !seen[placeholder] {
				seen[placeholder], found = true, append(found, placeholder)
			}
			return ""
		}).Extend(u.Text, true)
	}
	return found
}

// Disarm returns a message in which each placeholder, in any spelling, has the number 0, for which no value
// ever stands. It is for what a user has written, and returns m itself if there is none.
func Disarm(m *sluicev1.Message) (*sluicev1.Message, error) {
	find := anyPlaceholder().Finder("")
	return replacer(true, func(t scan.Text, from int, found []scan.Match) ([]scan.Match, int) {
		old := len(found)
		found, next := find(t, from, found)
		for i := old; i < len(found); i++ {
			found[i].Type = "<" + PlaceholderType(t.S[found[i].Start:found[i].End]) + "_0>"
		}
		return found, next
	}).replace(m)
}

// replacer returns a guard that puts each match's type in its place, in content of any length. With raw, it
// also scans a text as it came.
func replacer(raw bool, find scan.Finder) *Guard {
	return &Guard{
		options: Options{Side: Output, MaskReplacement: "{type}", Stream: true, Eager: true, replaces: true},
		local:   []localRule{{id: "placeholder", action: Mask, find: find, regex: raw}},
	}
}

// replace applies a replacer, and returns m itself if nothing matches.
func (g *Guard) replace(m *sluicev1.Message) (*sluicev1.Message, error) {
	p := project(m, &g.options)
	if p.err != nil {
		return nil, p.err
	}
	for _, u := range p.units {
		g.scanLocal(u)
	}
	return g.applied(m, p), nil
}

func (g *Guard) applied(m *sluicev1.Message, p *projection) *sluicev1.Message {
	if len(p.hits()) == 0 {
		return m
	}
	parts, metadata := g.apply(m, p)
	return &sluicev1.Message{MessageId: m.GetMessageId(), Parts: parts, Metadata: metadata}
}

// contentOf returns the projection of a message's text and data, without what only describes them.
func contentOf(m *sluicev1.Message) *projection {
	inline := make([]*sluicev1.Part, len(m.GetParts()))
	for i, part := range m.GetParts() {
		inline[i] = new(sluicev1.Part)
		if part.IsText() || part.IsData() {
			inline[i].Content = part.GetContent()
		}
	}
	return project(&sluicev1.Message{Parts: inline}, &Options{replaces: true})
}

// Rename returns a message with what name returns in the place of each placeholder, wherever that stands,
// unless it is empty. One that was cut between two text parts then lies in the first.
func Rename(m *sluicev1.Message, name func(written string) string) *sluicev1.Message {
	return fill(m, project(m, &Options{replaces: true}), func(_ *unit, written string) string { return name(written) })
}

// fill replaces each placeholder of a projection for which with returns a text.
func fill(m *sluicev1.Message, p *projection, with func(u *unit, written string) string) *sluicev1.Message {
	for _, u := range p.units {
		filled := blank.Filler(func(written string) string { return with(u, written) })
		filled.Extend(u.Text, true)
		for i := range filled.Edits() {
			source, text := filled.Edit(i)
			u.hits = append(u.hits, hit{
				Finding: Finding{Action: Mask, Start: source.Start, End: source.End},
				rewrite: new(filled.Text[text.Start:text.End]),
			})
		}
	}
	return new(Guard).applied(m, p)
}
