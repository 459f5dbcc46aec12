package say

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"golang.org/x/text/language"
)

// maxWishBytes is several times the longest Accept-Language that a browser sends.
const maxWishBytes = 1024

// A Catalog is the languages of one project. A nil one has those that are built in, English first.
type Catalog struct {
	// languages begins with the project's own.
	languages []*Language
	matcher   language.Matcher
}

// A Language has every sentence.
type Language struct {
	// Tag is its BCP 47 tag, such as "ko".
	Tag       string
	sentences Sentences
}

// NewCatalog returns the built-in languages with a project's sentences, which are keyed by canonical tags.
// What a language lacks comes from the first language, and what that lacks from English.
func NewCatalog(first string, own map[string]Sentences) *Catalog {
	c := new(Catalog)
	var tags []language.Tag
	fallback := BuiltIn(source)
	for _, tag := range slices.Concat([]string{first}, BuiltInTags, slices.Sorted(maps.Keys(own))) {
		if c.exactly(tag) != nil {
			continue
		}
		sentences := maps.Clone(fallback)
		maps.Copy(sentences, Written(tag, own))
		if tag == first {
			fallback = sentences
		}
		c.languages = append(c.languages, &Language{tag, sentences})
		tags = append(tags, language.Make(tag))
	}
	c.matcher = language.NewMatcher(tags)
	return c
}

// Written returns the sentences that exist in a language, or in one that it is a variety of.
func Written(tag string, own map[string]Sentences) Sentences {
	sentences := Sentences{}
	for _, from := range slices.Backward(Lineage(tag)) {
		maps.Copy(sentences, BuiltIn(from))
		maps.Copy(sentences, own[from])
	}
	return sentences
}

// Lineage returns a tag and those that it is a variety of, the nearest first: pt-BR, pt.
func Lineage(tag string) (tags []string) {
	for t := language.Make(tag); !t.IsRoot(); t = t.Parent() {
		tags = append(tags, t.String())
	}
	return tags
}

var builtInCatalog = sync.OnceValue(func() *Catalog { return NewCatalog(source, nil) })

// All returns the languages, the project's own first. The caller must not change them.
func (c *Catalog) All() []*Language {
	if c == nil {
		c = builtInCatalog()
	}
	return c.languages
}

// In returns the language of the first wish that can be met, or else the project's own.
func (c *Catalog) In(wishes ...string) *Language {
	for _, wish := range wishes {
		if found := c.Match(wish); found != nil {
			return found
		}
	}
	return c.All()[0]
}

// Match returns the language that meets a wish, or nil. A wish is a tag, or a list as in Accept-Language.
func (c *Catalog) Match(wish string) *Language {
	if c == nil {
		c = builtInCatalog()
	}
	if found := c.exactly(wish); found != nil || wish == "" || len(wish) > maxWishBytes {
		return found
	}
	tags, _, _ := language.ParseAcceptLanguage(wish) // One that cannot be read asks for nothing.
	for _, tag := range tags {
		// One at a time, so that a second choice never wins by being the more exact. The matcher
		// also offers English for languages whose speakers often know it, which is no match here.
		matched, i, confidence := c.matcher.Match(tag)
		if confidence > language.No && !tag.IsRoot() && base(matched) == base(tag) {
			return c.languages[i]
		}
	}
	return nil
}

func base(tag language.Tag) language.Base {
	b, _ := tag.Base()
	return b
}

func (c *Catalog) exactly(tag string) *Language {
	for _, l := range c.languages {
		if l.Tag == tag {
			return l
		}
	}
	return nil
}

// Wish returns the language that a message's metadata asks for, or "".
func Wish(metadata []byte) string { return gjson.GetBytes(metadata, "language").Str }

// Say returns a sentence. The values are pairs of a name and its value.
func (l *Language) Say(key Key, values ...any) string { return l.sentences.say(key, values) }

// Table returns one table's sentences by name, for a page that words things itself. They have no values.
func (l *Language) Table(table Key) map[string]string {
	texts := map[string]string{}
	for key := range l.sentences {
		if name, found := strings.CutPrefix(string(key), string(table)+"."); found {
			texts[name] = l.Say(key)
		}
	}
	return texts
}
