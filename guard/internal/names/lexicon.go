package names

import (
	"embed"
	"strings"
	"sync"
	"unicode/utf8"
)

// A kind is what a word is known to be. Kinds add up to sets.
type kind uint16

const (
	given kind = 1 << iota
	family
	common
	function
	place
	brand
	foreign
	district
	town
	goods
)

//go:embed words
var lists embed.FS

// lexicon has the kinds of each listed word, in lower case and without accents.
var lexicon = sync.OnceValue(func() map[string]kind {
	kinds := map[string]kind{}
	for name, k := range map[string]kind{
		"english-given": given, "english-family": family, "english-common": common,
		"english-function": function | common, "english-place": place | common, "brands": brand,
		"english-towns": town, "english-goods": goods | common,
		"korean-given": given, "korean-common": common, "korean-foreign": foreign, "korean-districts": district,
	} {
		list, err := lists.ReadFile("words/" + name + ".txt")
		if err != nil {
			panic(err)
		}
		_, words, _ := strings.Cut(string(list), "\n") // the first line says what the list holds
		for word := range strings.FieldsSeq(words) {
			kinds[strings.ReplaceAll(word, "_", " ")] |= k
		}
	}
	for word, k := range kinds {
		if k&(town|brand) != 0 && k&(given|family) == 0 && word[0] < utf8.RuneSelf {
			kinds[word] |= common
		}
	}
	for word := range strings.FieldsSeq(koreanRoles + " " + koreanRelations + " " + koreanRanks + " " + koreanTitles) {
		kinds[strings.ReplaceAll(word, "_", "")] |= common
	}
	for word := range strings.FieldsSeq(englishRoles + " " + englishRelations) {
		kinds[word] |= common
	}
	return kinds
})

// is reports whether a word has any of the kinds.
func is(word string, k kind) bool { return lexicon()[word]&k != 0 }
