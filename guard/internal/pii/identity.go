package pii

import (
	"slices"
	"strings"
	"unicode"

	"github.com/nyaruka/phonenumbers"

	"github.com/sluice/sluice/guard/internal/view"
)

// numbered are the types whose separators say nothing.
var numbered = []string{Phone, Card, IBAN, SSN, RRN, FRN, BRN, Passport, DriverLicense, BankAccount}

// Identity returns what all spellings of a folded value have in common. For a phone number that is its
// international form, if one of the regions knows it.
func Identity(typ, value string, regions []string) string {
	if typ == Phone {
		if international := internationalForm(value, regions); international != "" {
			return international
		}
	}
	switch {
	case slices.Contains(numbered, typ):
		return lettersAndDigits(value)
	case typ == Secret, typ == PIN:
		return value
	}
	return strings.ToLower(OneLine(typ, value))
}

// OneLine returns a value without the line breaks that wrapping has put into it.
func OneLine(typ, value string) string {
	if typ == Secret {
		return value
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(value, "-\n", "-")), " ")
}

// Allowed reports whether a folded value is on a policy's list of those that pass.
func Allowed(allow []string, value string) bool {
	return slices.ContainsFunc(allow, func(a string) bool { return canonical(view.Fold(a)) == canonical(value) })
}

func internationalForm(value string, regions []string) string {
	if len(regions) == 0 {
		regions = []string{"KR", "US"}
	}
	number := withoutExtension(value)
	digits, extension := onlyDigits(number), onlyDigits(value[len(number):])
	if extension != "" {
		extension = "x" + extension
	}
	// A number that is complete as it is dialled in a region comes before one that lacks its prefix.
	for _, complete := range []bool{true, false} {
		for _, region := range regions {
			n, err := phonenumbers.Parse(number, region)
			if err != nil {
				continue
			}
			known := strings.Contains(number, "+") || phonenumbers.IsValidNumber(n)
			if known && !complete || isNational(number, digits, region) {
				return phonenumbers.Format(n, phonenumbers.E164) + extension
			}
		}
	}
	return ""
}

func lettersAndDigits(value string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, value)
}
