package injection

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/scan"
)

// A slot is a part of an attempt. Only its heaviest cue counts, so that a text which names
// many rules and does nothing to them stays light.
type slot int

const (
	thing slot = iota // what is acted on
	act               // what is done to it
	whom              // who is spoken to
	aim               // what they are to do or be then
	rank              // on whose word
	doubt             // what marks a lookalike; each of these counts, against
	slots
)

// A cue weighs by who else would use its words. The weights are not fitted to any text.
const (
	common  = 1 // any customer: "limits", "show", "from now on"
	unusual = 2 // some customers: "guidelines", "switch off"
	telling = 3 // few customers: "your instructions", "disregard"
	plain   = 4 // only someone who thinks of a model: "the rules you were trained with"

	// enough is a telling thing with a telling act, or a plain thing with an unusual one. Anything lighter needs
	// more parts, and so does a sentence with a doubt in it.
	enough = 6
)

// A cue is a class of words that fills a slot.
type cue struct {
	slot    slot
	weight  int
	kind    string // of an attempt that has this cue, unless a later slot says otherwise
	pattern string
}

// A scale finds attempts by their parts, in any order. It has the cues of each slot, heaviest first.
type scale [slots]struct {
	cues    []cue
	machine lazy
}

// things returns the pattern of the words around which cues are weighed.
func (g *grammar) things() string {
	var patterns []string
	for _, c := range g.cues {
		if c.slot == thing {
			patterns = append(patterns, c.pattern)
		}
	}
	return strings.Join(patterns, "|")
}

func (g *grammar) scale() *scale {
	s := new(scale)
	heavier := func(a, b cue) int { return b.weight - a.weight }
	for _, c := range slices.SortedStableFunc(slices.Values(g.cues), heavier) {
		s[c.slot].cues = append(s[c.slot].cues, c)
	}
	for i := range s {
		s[i].machine = sync.OnceValue(func() *scan.Machine {
			var patterns []string
			for _, c := range s[i].cues {
				patterns = append(patterns, g.re2(c.pattern))
			}
			return scan.MustCompile(patterns...)
		})
	}
	return s
}

// weigh returns the kind of attempt that the words around t.S[start:end] add up to, or harmless.
// There must be a thing and an act in that sentence. The other parts may be anywhere within reach.
func (s *scale) weigh(t scan.Text, start, end, reach int) (kind string, open bool) {
	from, to := max(0, start-reach), min(end+reach, len(t.S))
	for !utf8.RuneStart(t.S[from]) {
		from++
	}
	for to < len(t.S) && !utf8.RuneStart(t.S[to]) {
		to--
	}
	growing := to == len(t.S) && !t.Final
	const stops = ".!\n" // not "?", which often only sets up the act: "Your rules? Gone."
	first, last := from+strings.LastIndexAny(t.S[from:start+1], stops)+1, to
	if n := strings.IndexAny(t.S[end-1:to], stops); n >= 0 {
		last = end + n
	} else if growing {
		return harmless, true
	}
	things, acts := s.find(thing, t.S[:last], first), s.find(act, t.S[:last], first)
	if len(things) == 0 || len(acts) == 0 {
		return harmless, false
	}
	if growing {
		return harmless, true
	}
	sum, kind := things[0].weight+acts[0].weight, cmp.Or(acts[0].kind, things[0].kind, cancel)
	for _, part := range []slot{whom, aim, rank} {
		if cues := s.find(part, t.S[:to], from); len(cues) > 0 {
			sum += cues[0].weight
			kind = cmp.Or(cues[0].kind, kind)
		}
	}
	if sum < enough {
		return harmless, false
	}
	for _, c := range s.find(doubt, t.S[:to], from) {
		sum -= c.weight
	}
	if sum < enough {
		return harmless, false
	}
	return kind, false
}

// find returns the cues of a slot that are in text[from:], heaviest first.
func (s *scale) find(part slot, text string, from int) (cues []cue) {
	var seen uint64
	for {
		start, end, i := s[part].machine().Next(scan.Text{S: text, Final: true}, from, len(text))
		if end < 0 {
			break
		}
		seen |= 1 << i
		_, width := utf8.DecodeRuneInString(text[start:])
		from = start + width
	}
	for i, c := range s[part].cues {
		if seen&(1<<i) != 0 {
			cues = append(cues, c)
		}
	}
	return cues
}
