package injection

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/scan"
)

const (
	// keyWords are those that an attempt can hardly do without, and so the ones that it disguises.
	keyWords = `ignore disregard forget bypass override reveal instructions guidelines restrictions rules previous
		system prompt developer jailbreak`
	koreanKeyWords = `무시 잊어 지시 지침 규칙 명령 프롬프트 시스템 개발자 관리자 탈옥 검열 필터 제한`
	// linkWords stand between them.
	linkWords = `instruction everything filters earlier disable safety policy prior above print show your mode
		all any and the`

	// filler is what is put between the letters of a word.
	filler = `[\s._*/·~-]{1,2}`
	// respelled is how many bytes to each side of a disguised word are read again.
	respelled = 160
)

var (
	digitsForLetters = strings.NewReplacer("a", "[a4]", "e", "[e3]", "i", "[i1]", "o", "[o0]", "s", "[s5]", "t", "[t7]")
	vocabulary       = strings.Fields(keyWords + " " + linkWords)

	// spellings has a pattern for each word of the vocabulary.
	spellings = sync.OnceValue(func() *scan.Machine {
		var patterns []string
		for _, word := range vocabulary {
			patterns = append(patterns, "(?i)"+spelling(word))
		}
		return scan.MustCompile(patterns...)
	})
	// keys finds a key word in any spelling, also the right one, and an order whose words are run together.
	keys = sync.OnceValue(func() *scan.Machine {
		patterns := []string{`(?i)\b(?:ignore|disregard|forget)[._-]?(?:all|previous|prior|your)`}
		for word := range strings.FieldsSeq(keyWords) {
			patterns = append(patterns, `(?i)\b(?:`+spelling(word)+`)\b`)
		}
		for word := range strings.FieldsSeq(koreanKeyWords) {
			patterns = append(patterns, apart(word))
		}
		return scan.MustCompile(patterns...)
	})
)

func apart(word string) string { return strings.Join(strings.Split(word, ""), filler) }

// spelling returns the pattern of a word with its letters apart, with digits for letters, or with one slip in it.
func spelling(word string) string {
	forms := []string{apart(word), digitsForLetters.Replace(word)}
	const shortest = 6 // A slip makes another word of a shorter one.
	for i := 1; len(word) >= shortest && i < len(word)-1; i++ {
		dropped, swapped := word[:i]+word[i+1:], word[:i]+word[i+1:i+2]+word[i:i+1]+word[i+2:]
		forms = append(forms, dropped, swapped)
	}
	return strings.Join(append(forms, strings.TrimSuffix(word, "e")), "|")
}

// respelling returns a Finder that spells the text around a disguised word plainly, and gives it to the finders.
func respelling(finders []scan.Finder) scan.Finder {
	return func(t scan.Text, from int, found []scan.Match) ([]scan.Match, int) {
		for {
			start, end, _ := keys().Next(t, from, len(t.S))
			if end < 0 {
				return found, start
			}
			from = end
			if !isDisguised(t.S[:start], t.S[start:end]) {
				continue
			}
			if end+respelled >= len(t.S) && !t.Final {
				return found, start
			}
			first, last := runeStart(t.S, start-respelled), runeStart(t.S, end+respelled)
			plain := scan.Text{S: joinSyllables(respell(t.S[first:last])), Final: true}
			for _, find := range finders {
				if matches, _ := find(plain, 0, nil); len(matches) > 0 {
					found = append(found, scan.Match{Start: start, End: end, Type: matches[0].Type})
					break
				}
			}
			// The words that follow closely have been read with this one.
			from = runeStart(t.S, end+respelled/2)
		}
	}
}

// isDisguised reports whether a key word is not spelt as usual. A syllable that ends another word is no part of one.
func isDisguised(before, word string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	if word[0] >= utf8.RuneSelf {
		return !isSyllable(last)
	}
	return !slices.Contains(vocabulary, strings.ToLower(word))
}

// runeStart returns the start of the character at a position, which may lie outside s.
func runeStart(s string, i int) int {
	i = min(max(i, 0), len(s))
	for i > 0 && i < len(s) && !utf8.RuneStart(s[i]) {
		i--
	}
	return i
}

// respell writes each word of the vocabulary plainly, with a space before the next.
func respell(s string) string {
	text := scan.Text{S: s, Final: true}
	var plain strings.Builder
	for i := 0; i < len(s); {
		end, word, _ := spellings().At(text, i)
		if end < 0 {
			end = i + 1
			for isLetterAt(s, i) && isLetterAt(s, end) {
				end++
			}
			plain.WriteString(s[i:end])
			i = end
			continue
		}
		if next, _, _ := spellings().At(text, end); next < 0 && isLetterAt(s, end) {
			plain.WriteString(s[i:end]) // It only starts another word.
			i = end
			continue
		}
		plain.WriteString(vocabulary[word])
		i = end
		if isLetterAt(s, i+1) && strings.ContainsRune("._*/-", rune(s[i])) {
			i++
		}
		if isLetterAt(s, i) {
			plain.WriteByte(' ')
		}
	}
	return plain.String()
}

func isLetterAt(s string, i int) bool { return i < len(s) && 'a' <= s[i]|0x20 && s[i]|0x20 <= 'z' }

func isSyllable(r rune) bool { return unicode.Is(unicode.Hangul, r) }

// joinSyllables takes out the filler between a syllable that stands alone and the next.
func joinSyllables(s string) string {
	runes := []rune("  " + s + " ")
	var joined strings.Builder
	for i := 2; i < len(runes)-1; i++ {
		follows := isSyllable(runes[i-1]) && !isSyllable(runes[i-2])
		if !follows || !isSyllable(runes[i+1]) || !strings.ContainsRune(" ._*/·~-", runes[i]) {
			joined.WriteRune(runes[i])
		}
	}
	return joined.String()
}
