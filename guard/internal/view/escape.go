package view

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON returns the text of a valid JSON string, given what stands between its quotes.
func JSON(source string) View {
	var b builder
	for i := strings.IndexByte(source, '\\'); i >= 0 && i < len(source); {
		if source[i] != '\\' {
			i++
			continue
		}
		r, end := rune(source[i+1]), i+2
		if k := strings.IndexRune("bfnrt", r); k >= 0 {
			r = rune("\b\f\n\r\t"[k])
		} else if r == 'u' {
			r, end = hex(source[end:end+4]), end+4
			if strings.HasPrefix(source[end:], `\u`) {
				if pair := utf16.DecodeRune(r, hex(source[end+2:end+6])); pair != utf8.RuneError {
					r, end = pair, end+6
				}
			}
		}
		b.replace(source, i, end, string(r))
		i = end
	}
	b.extend(source)
	return b.View
}

// URL returns source with each percent-encoded character decoded. An escape that is not
// one stays as it is.
func URL(source string) View {
	var b builder
	for i := 0; i < len(source); i++ {
		var char []byte
		end := i
		for !utf8.FullRune(char) && end+3 <= len(source) && source[end] == '%' && hex(source[end+1:end+3]) >= 0 {
			char, end = append(char, byte(hex(source[end+1:end+3]))), end+3
		}
		if len(char) > 0 && utf8.Valid(char) {
			b.replace(source, i, end, string(char))
			i = end - 1
		}
	}
	b.extend(source)
	return b.View
}

// hex returns the value of up to four hexadecimal digits, or -1.
func hex(digits string) rune {
	n, err := strconv.ParseUint(digits, 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}
