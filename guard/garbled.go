package guard

import (
	"regexp"
	"slices"
	"strings"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// bareName is a placeholder's name. A word's edge may also be Korean, or the underscores of Markdown's emphasis.
var bareName = regexp.MustCompile(`(?i)\b_{0,2}(` + inner + `)_{0,2}\b`)

// BareNames returns the names of placeholders that have lost their brackets or got others, such as PHONE_NUMBER_1
// or [pin_2], in the text and data of the parts. Keys are left out, where street_address_1 is an ordinary word.
func BareNames(parts ...*sluicev1.Part) (names []string) {
	for _, u := range contentOf(&sluicev1.Message{Parts: parts}).units {
		if u.isKey {
			continue
		}
		rest := blank.Filler(func(string) string { return " " })
		rest.Extend(u.Text, true)
		for _, match := range bareName.FindAllStringSubmatch(rest.Text, -1) {
			names = append(names, unescaper.Replace(match[1]))
		}
	}
	return names
}

// Garbled reports whether one of the parts' [BareNames] is meant as a placeholder. PIN_1 may be a name in its own
// right, and so counts only in a conversation that has a PIN. One in small letters may name a field, and so counts
// only if it is that of a value whose placeholder the parts lack.
func (vs *Values) Garbled(parts ...*sluicev1.Part) bool {
	types, intact := map[string]bool{}, Placeholders(parts...)
	for _, v := range vs.All() {
		types[v.Type] = true
	}
	return slices.ContainsFunc(BareNames(parts...), func(name string) bool {
		if name == strings.ToUpper(name) {
			typ := PlaceholderType(name)
			return types[typ] || strings.Contains(typ, "_")
		}
		placeholder := "<" + strings.ToUpper(name) + ">"
		_, known := vs.Get(placeholder)
		return known && !slices.Contains(intact, placeholder)
	})
}
