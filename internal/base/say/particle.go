package say

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// particles has the Korean particles that depend on the sound before them, as they are written where
// that is not known.
var particles = []struct{ written, afterConsonant, afterVowel string }{
	{"을(를)", "을", "를"}, {"를(을)", "을", "를"},
	{"이(가)", "이", "가"}, {"가(이)", "이", "가"},
	{"은(는)", "은", "는"}, {"는(은)", "은", "는"},
	{"과(와)", "과", "와"}, {"와(과)", "과", "와"},
	{"(으)로", "으로", "로"}, {"(이)", "이", ""},
}

const (
	// finals is how many ways a Hangul syllable can end, the first being with its vowel.
	finals     = 28
	finalRieul = 8
	// closers may stand between a value and its particle.
	closers = `"'’”)]」』`
)

// digitSounds has each digit as it is read. A last 0 is 영, 십, 백, 천 or 만, which take the same particles.
var digitSounds = []rune("영일이삼사오육칠팔구")

// withParticle returns the text that follows a value, with the form of its first particle that fits the
// value. Both forms stay after a value that has no Korean reading.
func withParticle(value, after string) string {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(value, isSilent))
	if '0' <= last && last <= '9' {
		last = digitSounds[last-'0']
	}
	if last < '가' || last > '힣' {
		return after
	}
	final := (last - '가') % finals
	opening := after[:len(after)-len(strings.TrimLeft(after, closers))]
	for _, particle := range particles {
		rest, found := strings.CutPrefix(after, opening+particle.written)
		switch {
		case !found:
		case final == 0, final == finalRieul && particle.afterVowel == "로":
			return opening + particle.afterVowel + rest
		default:
			return opening + particle.afterConsonant + rest
		}
	}
	return after
}

func isSilent(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(closers, r) }
