package offered_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/child/offered"
	"github.com/sluice/sluice/internal/project/config"
)

var pay = &config.Tool{Agent: &config.Agent{Alias: "pay"}, Pinned: []config.Pin{{Name: "customer"}}}

func key(t rapid.TB, arguments string) string {
	t.Helper()
	req, err := offered.Read(pay, []byte(arguments))
	if err != nil {
		t.Fatalf("%s: %v", arguments, err)
	}
	return req.Key
}

func TestNumbersAreEqualIfTheirValuesAre(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[12]0{0,2}|900719925474099[23])(\.[01]{1,2})?([eE][-+]?[012])?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		equal := key(t, fmt.Sprintf(`{"n":[%s]}`, a)) == key(t, fmt.Sprintf(`{"n":[%s]}`, b))
		if equal != (x.Cmp(y) == 0) {
			t.Fatalf("%s and %s are taken for equal: %t", a, b, equal)
		}
	})
}

func TestEachRowIsOneRequest(t *testing.T) {
	rows := map[string]int{}
	for i, spellings := range [][]string{
		{``, `null`, ` { } `, `{"Customer":"lee"}`, `{"sluice_repeat":null}`, `{"sluice_repeat":false}`},
		{`{"a":100,"b":{"c":"한","d":0}}`, `{"b":{"d":-0.0,"c":"\u1112\u1161\u11ab"},"a":1.0E+2}`},
		{`{"a":[1,2]}`}, {`{"a":[2,1]}`}, {`{"a":"1"}`}, {`{"a":1}`}, {`{"a":null}`}, {`{"a":1e99999999999}`},
		{`{"a":9007199254740992}`}, {`{"a":9007199254740993}`},
		{`{"a":1,"sluice_repeat":"x"}`}, {`{"a":1,"sluice_repeat":2}`}, {`{"a":1,"sluice_repeat":{}}`},
	} {
		for _, arguments := range spellings {
			rows[key(t, arguments)] = i
		}
		if len(rows) != i+1 {
			t.Fatalf("after %q there are %d requests", spellings, len(rows))
		}
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	deep := strings.Repeat(`{"a":`, 65) + "1" + strings.Repeat("}", 65)
	for _, arguments := range []string{`[]`, `"a"`, `{"a":1,"A":2}`, deep} {
		if _, err := offered.Read(pay, []byte(arguments)); err == nil {
			t.Errorf("%.40s was taken", arguments)
		}
	}
}
