// Package say has every sentence that Sluice itself says to a user, in each language.
//
// To add one, write it under the same key in en.toml and ko.toml, and name that key where it is said:
//
//	language.Say("gateway.rate_limit", "limit", 60)
//
// An error is made where no language is known, and crosses services as a code and a message. So it is
// written in [English], and [Language.Translate] rewords it where it leaves the mesh.
package say

import (
	"embed"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

// A Key names a sentence by its table and its name. A test holds each constant of this type, and the
// values that follow it in a call, against the files.
type Key string

// Sentences are some or all of one language's.
type Sentences map[Key]Template

// Keys returns the keys in order.
func (s Sentences) Keys() []Key { return slices.Sorted(maps.Keys(s)) }

// source is the language that has every sentence, and in which errors are made.
const source = "en"

// BuiltInTags names the languages that every project has.
var BuiltInTags = []string{source, "ko"}

//go:embed *.toml
var files embed.FS

// File returns a built-in language as a project would write it, or nil.
func File(tag string) []byte {
	text, _ := files.ReadFile(tag + ".toml")
	return text
}

// BuiltIn returns the sentences of a built-in language, which must not be changed, or nil.
func BuiltIn(tag string) Sentences { return builtIn()[tag] }

var builtIn = sync.OnceValue(func() map[string]Sentences {
	all := map[string]Sentences{}
	for _, tag := range BuiltInTags {
		sentences, err := Read(File(tag))
		if err != nil {
			panic(fmt.Sprintf("the embedded %s.toml: %v", tag, err))
		}
		all[tag] = sentences
	}
	return all
})

// Read returns the sentences of a TOML file of tables.
func Read(file []byte) (Sentences, error) {
	var tables map[string]map[string]string
	if err := toml.Unmarshal(file, &tables); err != nil {
		return nil, err
	}
	sentences := Sentences{}
	for table, texts := range tables {
		for name, text := range texts {
			template, err := Parse(text)
			if err != nil {
				return nil, fmt.Errorf("%s.%s: %w", table, name, err)
			}
			sentences[Key(table+"."+name)] = template
		}
	}
	return sentences, nil
}

// English returns a sentence in Sluice's own English. The values are pairs of a name and its value.
func English(key Key, values ...any) string { return BuiltIn(source).say(key, values) }

// say returns the key itself for a sentence that does not exist.
func (s Sentences) say(key Key, pairs []any) string {
	template, exists := s[key]
	if !exists {
		return string(key)
	}
	values := map[string]string{}
	for i := 0; i+1 < len(pairs); i += 2 {
		values[fmt.Sprint(pairs[i])] = fmt.Sprint(pairs[i+1])
	}
	return template.Fill(values)
}
