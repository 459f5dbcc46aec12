package core

import (
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/project/config"
)

// LanguageOf returns the language that a request asks for, of those that the project has. The project may be nil.
func LanguageOf(r *http.Request, p *config.Project) *say.Language {
	return p.LanguageFor(strings.Join(r.Header.Values("Accept-Language"), ","))
}

// HeedLanguage has the call go on in the language that a message's metadata names, if it names one.
func (c *Call) HeedLanguage(metadata []byte) {
	c.Language = c.Project.LanguageFor(say.Wish(metadata), c.Language.Tag)
}
