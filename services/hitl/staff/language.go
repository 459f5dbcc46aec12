package staff

import (
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/printable"
	"github.com/sluice/sluice/internal/base/say"
)

// ownWords has the console's sentences by language, from each words/NAME.TAG.toml.
var ownWords = sync.OnceValue(func() map[string]say.Sentences {
	all := map[string]say.Sentences{}
	for _, tag := range say.BuiltInTags {
		all[tag] = say.Sentences{}
		names, _ := fs.Glob(files, "words/*."+tag+".toml") // The pattern is valid.
		for _, name := range names {
			file, _ := files.ReadFile(name) // It is embedded.
			sentences, err := say.Read(file)
			if err != nil {
				panic(fmt.Sprintf("the embedded %s: %v", name, err))
			}
			before := len(all[tag])
			maps.Copy(all[tag], sentences)
			if len(all[tag]) != before+len(sentences) {
				panic(fmt.Sprintf("the embedded %s has a key of another file", name))
			}
		}
	}
	return all
})

// catalog also has the sentences that users are told, such as those of errors.
var catalog = sync.OnceValue(func() *say.Catalog { return say.NewCatalog("en", ownWords()) })

// A speaker words the console in one language.
type speaker struct{ language *say.Language }

// speakerFor takes an Accept-Language header. An empty one gives English.
func speakerFor(wish string) speaker { return speaker{catalog().In(wish)} }

// say returns a sentence. The values are pairs of a name and its value.
func (s speaker) say(key string, values ...any) string {
	return printable.Text(s.language.Say(say.Key(key), values...))
}

// word returns a table's word for a value of the API, such as a state, or else the value itself.
func (s speaker) word(table, value string) string {
	key := table + "." + strings.ReplaceAll(value, " ", "_")
	if _, known := ownWords()["en"][say.Key(key)]; known {
		return s.say(key)
	}
	return printable.Text(value)
}

// ago words the time since a moment.
func (s speaker) ago(t time.Time) string {
	if time.Since(t) < time.Minute {
		return s.say("queue.just_now")
	}
	return s.say("queue.ago", "time", s.roughly(time.Since(t)))
}

// roughly words a length of time.
func (s speaker) roughly(d time.Duration) string {
	switch {
	case d < time.Minute:
		return s.say("time.moment")
	case d < 90*time.Minute:
		return s.say("time.minutes", "n", int(d.Round(time.Minute).Minutes()))
	case d < 48*time.Hour:
		return s.say("time.hours", "n", int(d.Round(time.Hour).Hours()))
	}
	return s.say("time.days", "n", int(d.Round(24*time.Hour).Hours()/24))
}
