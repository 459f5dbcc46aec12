// Package pii holds the built-in detectors of personal data and secrets. They scan folded text.
package pii

import (
	"slices"
	"strings"

	"github.com/nyaruka/phonenumbers"

	"github.com/sluice/sluice/guard/internal/names"
	"github.com/sluice/sluice/guard/internal/scan"
	"github.com/sluice/sluice/guard/internal/view"
)

// The types of value.
const (
	Email         = "EMAIL_ADDRESS"
	Phone         = "PHONE_NUMBER"
	Card          = "CREDIT_CARD"
	IBAN          = "IBAN_CODE"
	SSN           = "US_SSN"
	IP            = "IP_ADDRESS"
	RRN           = "KR_RRN"
	FRN           = "KR_FRN"
	BRN           = "KR_BRN"
	Passport      = "KR_PASSPORT"
	DriverLicense = "KR_DRIVER_LICENSE"
	BankAccount   = "KR_BANK_ACCOUNT"
	Secret        = "SECRET"
	CVV           = "CARD_CVV"
	PIN           = "PIN"
	Person        = "PERSON"
	StreetAddress = "STREET_ADDRESS"
)

// Types lists those that have a format, which "all" stands for.
var Types = []string{
	Email, Phone, Card, IBAN, SSN, IP, RRN, FRN, BRN, Passport, DriverLicense, BankAccount, Secret, CVV, PIN,
}

// NameTypes lists those that are guessed from words, and so have to be asked for by name.
var NameTypes = []string{Person, StreetAddress}

// IsRegion reports whether phone numbers are known for a country code.
func IsRegion(region string) bool { return phonenumbers.GetSupportedRegions()[region] }

// Finders returns what finds the given types, but for the allowed values.
func Finders(types, regions, allow []string) []scan.Finder {
	allowed := map[string]bool{}
	for _, value := range allow {
		allowed[canonical(view.Fold(value))] = true
	}
	var finders []scan.Finder
	add := func(find scan.Finder, finds ...string) {
		if !slices.ContainsFunc(finds, func(typ string) bool { return slices.Contains(types, typ) }) {
			return
		}
		finders = append(finders, func(t scan.Text, from int, found []scan.Match) ([]scan.Match, int) {
			old := len(found)
			found, next := find(t, from, found)
			kept := slices.DeleteFunc(found[old:], func(m scan.Match) bool {
				return !slices.Contains(types, m.Type) || len(allowed) > 0 && allowed[canonical(t.S[m.Start:m.End])]
			})
			return found[:old+len(kept)], next
		})
	}
	if len(regions) == 0 {
		regions = []string{"KR", "US"}
	}
	add(findEmails, Email)
	add(shapeFinder{types, regions}.find, Types[1:]...)
	add(findDivided, Phone, Card, SSN, RRN, FRN, BRN, DriverLicense, BankAccount)
	add(names.People(Person, slices.Contains(types, StreetAddress)), Person)
	add(names.Addresses(StreetAddress), StreetAddress)
	return finders
}

// canonical is the form in which a value is compared with the allowed ones.
func canonical(value string) string {
	value = strings.ToLower(strings.TrimSpace(value))
	if strings.Contains(value, "@") {
		return value
	}
	separators := " -()."
	if strings.Count(value, ".") == 3 { // 1.11.1.1 is not 11.1.1.1
		separators = " -()"
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(separators, r) {
			return -1
		}
		return r
	}, value)
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isAlnum(c byte) bool  { return isDigit(c) || isLetter(c) }
