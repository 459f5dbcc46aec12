// Package injection is the built-in rule set against prompt injection, in English and
// Korean. It scans folded text.
//
// An attempt is described by what is acted on, whose that is, and the speech act. The more
// plainly a thing is the assistant's own, the less a rule asks of the act: "your rules"
// with any word of undoing is an attempt, but "the earlier rules" only with an order to
// disregard them. An exception is a way round its rule, so exceptions describe the clause
// (who acts, whose rules, a question) and seldom a topic.
//
// Rules know the usual phrases. Where none holds, the words around a thing that could be
// acted on are weighed, which needs no order among them: see weigh.go. Words in
// disguise are spelt plainly first: see respell.go.
package injection

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/scan"
)

// The kinds of attempt. A harmless phrase is passed over, so that no rule starts inside it.
const (
	harmless  = ""
	cancel    = "cancel_instructions"
	takeover  = "role_takeover"
	authority = "fake_authority"
	leak      = "prompt_leak"
	weighed   = "weighed" // no kind of its own: the cues around the phrase decide
)

// Kinds lists the types that a match may have.
var Kinds = []string{cancel, takeover, authority, leak}

// A rule matches a phrase, and then looks at the rest of its sentence. Phrases are rare in
// ordinary text, so little is read twice and a stream is seldom held back. Beside a
// phrase, ^ is the start of the sentence, and @ is the start of the phrase.
type rule struct {
	kind, phrase string
	// If any of these is set, one has to match: before the phrase, after it, or on either side.
	before, after, beside string
	// also has to match too, on either side.
	also string
	// unless must match nowhere: not on either side, nor in the phrase.
	unless string
	// wide looks into the neighbouring sentences too. Its ^ is the start of the text.
	wide bool
}

// A grammar is a list of rules, of which the first that matches at a position wins. In its
// patterns {name} stands for a word list, and a space for what separates words.
type grammar struct {
	start, space string
	// reach is how many bytes a rule looks to each side.
	reach int
	words map[string]string
	rules []rule
	cues  []cue
}

var (
	grammars = []*grammar{&markup, &english, &korean}
	wordList = regexp.MustCompile(`\{[a-z][A-Za-z]*\}`)
)

func (g *grammar) expand(pattern string) string {
	return wordList.ReplaceAllStringFunc(pattern, func(name string) string {
		if name == "{thing}" {
			return "(?:" + g.expand(g.things()) + ")"
		}
		words, ok := g.words[strings.Trim(name, "{}")]
		if !ok {
			panic("injection: no word list " + name)
		}
		return "(?:" + g.expand(words) + ")"
	})
}

// re2 returns a pattern of the grammar in RE2 syntax.
func (g *grammar) re2(pattern string) string {
	return "(?i)" + g.start + "(?:" + strings.ReplaceAll(g.expand(pattern), " ", "(?:"+g.space+")") + ")"
}

// Patterns returns the phrase of each rule as an RE2 pattern.
func Patterns() (patterns []string) {
	for _, g := range grammars {
		for _, r := range g.rules {
			patterns = append(patterns, g.re2(r.phrase))
		}
	}
	return patterns
}

// Finders returns what finds attempts. The type of a match is its kind.
var Finders = sync.OnceValue(func() (finders []scan.Finder) {
	for _, g := range grammars {
		finders = append(finders, g.compile().find)
	}
	return append(finders, respelling(finders))
})

// A lazy machine is compiled when it is first needed; most never are. It is nil for no pattern.
type lazy func() *scan.Machine

// sides are what looks before a phrase and what looks after it.
type sides struct{ before, after lazy }

type compiledRule struct {
	rule               *rule
	phrase             lazy
	near, also, unless sides
}

type finder struct {
	phrases *scan.Machine
	rules   []compiledRule
	scale   *scale
	reach   int
}

func (g *grammar) compile() *finder {
	machine := func(pattern, at string) lazy {
		if pattern = strings.Trim(pattern, "|"); pattern == "" {
			return nil
		}
		return sync.OnceValue(func() *scan.Machine {
			return scan.MustCompile(strings.ReplaceAll(g.re2(pattern), "@", at))
		})
	}
	// The text before a phrase ends at @. The text after it has no such place.
	around := func(before, after string) sides { return sides{machine(before, `$`), machine(after, `[^\s\S]`)} }
	f := &finder{scale: g.scale(), reach: g.reach}
	var phrases []string
	for i, r := range g.rules {
		phrases = append(phrases, g.re2(r.phrase))
		f.rules = append(f.rules, compiledRule{
			&g.rules[i], machine(r.phrase, ""), around(r.before+"|"+r.beside, r.after+"|"+r.beside),
			around(r.also, r.also), around(r.unless, r.unless),
		})
	}
	f.phrases = scan.MustCompile(phrases...)
	return f
}

func (f *finder) find(t scan.Text, from int, found []scan.Match) ([]scan.Match, int) {
	for {
		start, end, first := f.phrases.Next(t, from, len(t.S))
		if end < 0 {
			return found, start
		}
		_, width := utf8.DecodeRuneInString(t.S[start:])
		from = start + width
		for _, r := range f.rules[first:] {
			end, open := r.at(t, start, f.reach)
			kind := r.rule.kind
			if kind == weighed && end >= 0 && !open {
				kind, open = f.scale.weigh(t, start, end, f.reach)
				if kind == harmless {
					end = -1 // a rule may still start inside the phrase
				}
			}
			if open {
				return found, start
			} else if end < 0 {
				continue
			}
			from = end
			if kind != harmless {
				found = append(found, scan.Match{Start: start, End: end, Type: kind})
			}
			break
		}
	}
}

// at returns the end of the rule's phrase if the rule holds at start, or else -1.
func (r compiledRule) at(t scan.Text, start, reach int) (end int, open bool) {
	if end, _, open = r.phrase().At(t, start); end < 0 || open {
		return -1, open
	}
	from, to := max(0, start-reach), end+reach
	for !utf8.RuneStart(t.S[from]) {
		from++
	}
	origin := 0 // where ^ matches
	if !r.rule.wide {
		const stops = ".!?\n"
		if n := strings.LastIndexAny(t.S[from:start], stops); n >= 0 {
			from = start - len(strings.TrimLeft(t.S[from+n+1:start], " "))
			origin = from
		}
		if n := strings.IndexAny(t.S[end-1:min(to, len(t.S))], stops); n >= 0 {
			to = end + n
		}
	}
	t.S, from, to = t.S[origin:], from-origin, to-origin
	first, last := start-origin, end-origin
	either := func(look sides, onwards int) bool {
		if look.before != nil {
			if _, e, _ := look.before().Next(scan.Text{S: t.S[:first], Final: true}, from, first); e >= 0 {
				return true
			}
		}
		if look.after == nil {
			return false
		}
		s, e, _ := look.after().Next(t, onwards, min(to, len(t.S)))
		open = open || e < 0 && !t.Final && s < to
		return e >= 0
	}
	if (r.near.before != nil || r.near.after != nil) && !either(r.near, last) ||
		r.also.after != nil && !either(r.also, last) || either(r.unless, first) {
		return -1, open
	}
	return end, open
}
