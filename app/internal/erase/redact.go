package erase

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

// A directory begins wherever the one before it ends, and so its name may have words of a message before it.
var directory = regexp.MustCompile(`[^/=]+=[^/]*/`)

// Redactor returns a function that takes the values of tested partitions out of the paths in a text.
// It needs the location that was typed, since no slash may show where that one's last value ends.
func (s *Subject) Redactor(typed string) func(text string) string {
	at, _ := ports.ParseLocation(typed, "") // the error of one that is refused has only what was typed
	var pairs []string
	for _, spelling := range []string{typed, at.Path, at.String()} {
		last := path.Base(spelling)
		if name, _, hasValue := strings.Cut(last, "="); hasValue && s.isTestedAtEndOf(name) {
			pairs = append(pairs, last, name+"=***")
		}
	}
	lastValue := strings.NewReplacer(pairs...)
	return func(text string) string {
		return directory.ReplaceAllStringFunc(lastValue.Replace(text), func(dir string) string {
			if name, _, _ := strings.Cut(dir, "="); s.isTestedAtEndOf(name) {
				return name + "=***/"
			}
			return dir
		})
	}
}

// isTestedAtEndOf undoes a directory's escapes, and a URI's on top of them.
func (s *Subject) isTestedAtEndOf(words string) bool {
	for {
		if name := unescape(words); s.Mentions(words) || s.Mentions(name) || s.Mentions(unescape(name)) {
			return true
		}
		gap := strings.IndexAny(words, ` "`)
		if gap < 0 {
			return false
		}
		words = words[gap+1:]
	}
}

func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}
