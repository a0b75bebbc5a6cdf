package automaton

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func agree(t *testing.T, pattern string, texts ...string) *Matcher {
	t.Helper()
	want, wantErr := regexp.Compile(pattern)
	m, err := Compile(pattern)
	if (err != nil) != (wantErr != nil) {
		t.Fatalf("%q: got %v, want %v", pattern, err, wantErr)
	}
	for _, text := range texts {
		for range 2 { // the second time through the table
			if err == nil && m.Match(t.Context(), []byte(text)) != want.MatchString(text) {
				t.Fatalf("%q on %q: want %t", pattern, text, want.MatchString(text))
			}
		}
	}
	return m
}

func draw(r *rand.Rand, most int, from ...string) string {
	var b strings.Builder
	for range r.IntN(most + 1) {
		b.WriteString(from[r.IntN(len(from))])
	}
	return b.String()
}

func TestItAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		pattern := draw(r, 7, "a", "b", "k", "é", ".", "^", "$", `\b`, `\B`, `\A`, `\z`, `\n`, `\w`, `\pL`, "[^a]", `\x{fffd}`,
			"*", "+", "?", "{2}", "|", "(a|b)", "(|a)", "(?i)", "(?m)", "(?s)", "(", ")", `[^\x00-\x{10ffff}]`)
		texts := make([]string, 20)
		for i := range texts {
			texts[i] = draw(r, 6, "a", "b", "A", "K", "\u212a", "é", "É", " ", "\n", "_", "\xff", "\xc3", "\ufffd", "🙂")
		}
		agree(t, pattern, texts...)
	}
}

func TestTheTablesAreBounded(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var letters, wide []string
	for i := range 2 * maxWideMoves {
		letters, wide = append(letters, draw(r, 30, "a", "b")), append(wide, string(rune(0x2000+i)))
	}
	if m := agree(t, "a[ab]{14}$", letters[:2000]...); len(m.states) != maxStates {
		t.Errorf("there are %d states", len(m.states))
	}
	if m := agree(t, `^\p{Han}$`, wide...); len(m.wide) != maxWideMoves {
		t.Errorf("there are %d moves", len(m.wide))
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`^[^@ ]+@[^@ ]+$`, "a@b", "é@")
	f.Add(`(?im)^k\b.{2,3}$`, "x\nK é", "\xff")
	f.Fuzz(func(t *testing.T, pattern, a, b string) { agree(t, pattern, a, b) })
}
