package automaton

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
)

// BenchmarkMatch compares the two on patterns that contracts have, and on values that pass them.
func BenchmarkMatch(b *testing.B) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, tc := range []struct {
		name, pattern string
		value         func() string
	}{
		{"literal", `@`, func() string { return fmt.Sprintf("user%d@mail.example", r.Uint32()) }},
		{"email", `^[^@ ]+@[^@ ]+$`, func() string { return fmt.Sprintf("user%d@mail.example", r.Uint32()) }},
		{"country", `^[A-Z]{2}$`, func() string { return fmt.Sprintf("%c%c", 'A'+r.IntN(26), 'A'+r.IntN(26)) }},
		{"ssn", `^[0-9]{3}-[0-9]{2}-[0-9]{4}$`, func() string {
			return fmt.Sprintf("%03d-%02d-%04d", r.IntN(1000), r.IntN(100), r.IntN(10_000))
		}},
		{"uuid", `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, func() string {
			return fmt.Sprintf("%08x-%04x-4000-8000-%012x", r.Uint32(), r.IntN(1<<16), r.Int64N(1<<48))
		}},
		{"accents", `^[\pL ]+$`, func() string { return "Zoë " + draw(r, 12, "a", "n", "r", "é", "ø") }},
	} {
		values := make([][]byte, 1024)
		for i := range values {
			values[i] = []byte(tc.value())
		}
		b.Run(tc.name+"/regexp", func(b *testing.B) {
			matchAll(b, values, regexp.MustCompile(tc.pattern).Match)
		})
		b.Run(tc.name+"/automaton", func(b *testing.B) {
			m, err := Compile(tc.pattern)
			if err != nil {
				b.Fatal(err)
			}
			ctx := b.Context()
			matchAll(b, values, func(value []byte) bool { return m.Match(ctx, value) })
		})
	}
}

func matchAll(b *testing.B, values [][]byte, match func([]byte) bool) {
	for i := 0; b.Loop(); i++ {
		if !match(values[i%len(values)]) {
			b.Fatal("a value does not match")
		}
	}
}
