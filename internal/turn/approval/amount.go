package approval

import (
	"math/big"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/jsonpath"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// places is how many decimal places a sum keeps. An amount with more is rounded up.
const places = 18

var (
	// number bounds the digits and the exponent, so that no amount takes long to read.
	number = regexp.MustCompile(`^[0-9]{1,400}(\.[0-9]{1,400})?([eE][+-]?[0-9]{1,3})?$`)
	unit   = new(big.Int).Exp(big.NewInt(10), big.NewInt(places), nil)
	// largest is 1e30, in units.
	largest = new(big.Int).Exp(big.NewInt(10), big.NewInt(30+places), nil)
)

// Amount returns what a call adds to its user's total, as a decimal number. It is readable only if each
// value at the path is a JSON number from 0 to 1e30. Otherwise it is as much as can be made out: a number
// in a string counts, a larger one counts as 1e30, and anything else as 0.
func Amount(total *config.Total, input *sluicev1.Message) (amount string, readable bool) {
	values := total.Of.All(jsonpath.Of(pause.Show(input).Input))
	readable = len(values) > 0
	if pause.Arguments(input) < 0 && (!readable || values[0] == nil) {
		// A child may act on any of several data parts.
		for _, part := range input.GetParts() {
			values = append(values, total.Of.All(jsonpath.Of(part.GetData()))...)
		}
	}
	sum := new(big.Int)
	for _, value := range values {
		text, isText := value.Text()
		if !isText {
			text = value.JSON()
		}
		units, ok := parse(strings.ReplaceAll(strings.TrimSpace(text), ",", ""))
		readable = readable && ok && !isText
		sum.Add(sum, units)
	}
	if sum.Cmp(largest) > 0 {
		return format(largest), false
	}
	return format(sum), readable
}

// Add returns the exact sum of two amounts, and whether both are numbers that are not negative.
func Add(a, b string) (sum string, ok bool) {
	x, okX := parse(a)
	y, okY := parse(b)
	return format(x.Add(x, y)), okX && okY
}

// parse returns a number in units, or 0 for text that is none.
func parse(text string) (units *big.Int, ok bool) {
	if !number.MatchString(text) {
		return new(big.Int), false
	}
	exact, _ := new(big.Rat).SetString(text) // The pattern admits only what this reads.
	units, rest := new(big.Int).QuoRem(new(big.Int).Mul(exact.Num(), unit), exact.Denom(), new(big.Int))
	return units.Add(units, big.NewInt(int64(rest.Sign()))), true
}

func format(units *big.Int) string {
	return strings.TrimSuffix(strings.TrimRight(new(big.Rat).SetFrac(units, unit).FloatString(places), "0"), ".")
}
