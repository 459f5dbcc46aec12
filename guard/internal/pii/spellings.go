package pii

import (
	"slices"
	"strings"

	"github.com/nyaruka/phonenumbers"
)

// groups has the lengths in which a type's digits are usually written.
var groups = map[string][]int{Card: {4, 4, 4, 4}, RRN: {6, 7}, FRN: {6, 7}, SSN: {3, 2, 4}, BRN: {3, 2, 5}}

// Spellings returns a value, and then the other usual ways to write it. Each type has one order of them, so
// that a place in the list means the same for all of its values. The identity is from [Identity].
func Spellings(typ, value, identity string) []string {
	if !slices.Contains(numbered, typ) || typ == Phone && withoutExtension(value) != value {
		return []string{value}
	}
	compact := strings.ToUpper(lettersAndDigits(value))
	if typ != Phone {
		return []string{value, compact, grouped(compact, groups[typ], "-"), grouped(compact, groups[typ], " ")}
	}
	n, err := phonenumbers.Parse(identity, "")
	if err != nil {
		return []string{value}
	}
	all := []string{
		value, phonenumbers.Format(n, phonenumbers.E164), phonenumbers.Format(n, phonenumbers.INTERNATIONAL),
	}
	// Without the country that it was given with, it might be somebody else's number.
	if strings.Contains(value, "+") {
		return all
	}
	national := phonenumbers.Format(n, phonenumbers.NATIONAL)
	dashed := strings.NewReplacer("(", "", ")", "", " ", "-").Replace(national)
	return append(all, onlyDigits(national), dashed, national)
}

// grouped returns the characters as they are unless the groups add up to them.
func grouped(chars string, lengths []int, separator string) string {
	var pieces []string
	rest := chars
	for _, length := range lengths {
		if len(rest) < length {
			return chars
		}
		pieces, rest = append(pieces, rest[:length]), rest[length:]
	}
	if rest != "" {
		return chars
	}
	return strings.Join(pieces, separator)
}
