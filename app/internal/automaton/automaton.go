// Package automaton tells whether a regular expression matches, as package regexp
// does, at the cost of one table lookup for each byte.
//
// The table is filled as the texts need it. Once it is full, regexp takes the
// texts that need more.
package automaton

import (
	"bytes"
	"context"
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// The bounds on the tables, which come to about a MiB.
const (
	maxStates    = 256
	maxWideMoves = 8 << 10
	maxKeyBytes  = 128 << 10
)

// A state stands for all the places that a search can have reached.
type state struct {
	// moves leads to unknown until a move is worked out, and always for a byte that is not ASCII.
	moves  [256]*state
	places []uint32
	// last is -1 at the start. Otherwise ^, $ and \b treat it as they do the last character.
	last        rune
	matchesHere bool // if the text ends
}

// No move leads out of these two.
var unknown, matched = sink(false), sink(true)

func sink(matches bool) *state {
	s := &state{matchesHere: matches}
	for i := range s.moves {
		s.moves[i] = s
	}
	return s
}

type wideMove struct {
	from *state
	on   rune
}

// A Matcher serves one goroutine at a time.
type Matcher struct {
	fallback *regexp.Regexp
	program  *syntax.Prog

	initial  *state
	states   map[string]*state
	wide     map[wideMove]*state
	keyBytes int
}

// Compile takes what [regexp.Compile] takes.
func Compile(pattern string) (m *Matcher, err error) {
	m = &Matcher{states: map[string]*state{}, wide: map[wideMove]*state{}}
	if m.fallback, err = regexp.Compile(pattern); err != nil {
		return nil, err
	}
	parsed, _ := syntax.Parse(pattern, syntax.Perl) // as regexp has just done
	m.program, _ = syntax.Compile(parsed.Simplify())
	m.initial = m.stateFor(nil, -1)
	return m, nil
}

// Match reports whether the expression matches anywhere in text. Once ctx is
// done it returns soon, with an answer that means nothing.
func (m *Matcher) Match(ctx context.Context, text []byte) bool {
	at := m.initial
	for _, c := range text { // with no branch, the processor can go on to the next text meanwhile
		at = at.moves[c]
	}
	if at == unknown {
		return m.explore(ctx, text)
	}
	return at.matchesHere
}

func (m *Matcher) explore(ctx context.Context, text []byte) bool {
	at := m.initial
	for _, r := range string(text) {
		if next := at.moves[min(r, utf8.RuneSelf)]; next != unknown {
			at = next
		} else if at = m.move(at, r); at == unknown {
			return m.matchSlowly(ctx, text)
		}
	}
	return at.matchesHere
}

// matchSlowly can take a step for each instruction and each byte.
func (m *Matcher) matchSlowly(ctx context.Context, text []byte) bool {
	const stepsBetweenChecks = 1 << 22
	if len(text)*len(m.program.Inst) > stepsBetweenChecks {
		return m.fallback.MatchReader(stoppable{ctx, bytes.NewReader(text)})
	}
	return ctx.Err() == nil && m.fallback.Match(text)
}

// A stoppable ends its text when its context is done.
type stoppable struct {
	ctx  context.Context
	text *bytes.Reader
}

func (s stoppable) ReadRune() (r rune, size int, err error) {
	if err := s.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return s.text.ReadRune()
}

// move works out and keeps a move. It returns unknown if there is no room.
func (m *Matcher) move(from *state, on rune) (to *state) {
	if to, ok := m.wide[wideMove{from, on}]; ok {
		return to
	}
	if m.full() {
		return unknown
	}
	waiting, found := m.follow(from, on)
	if to = matched; !found {
		var places []uint32
		for _, inst := range waiting {
			if inst.MatchRune(on) {
				places = append(places, inst.Out)
			}
		}
		last := ' '
		if on == '\n' {
			last = on
		} else if syntax.IsWordChar(on) {
			last = 'a'
		}
		slices.Sort(places)
		to = m.stateFor(slices.Compact(places), last)
	}
	if on < utf8.RuneSelf {
		from.moves[on] = to
	} else {
		m.wide[wideMove{from, on}] = to
	}
	return to
}

func (m *Matcher) full() bool {
	return len(m.states) >= maxStates || len(m.wide) >= maxWideMoves || m.keyBytes >= maxKeyBytes
}

func (m *Matcher) stateFor(places []uint32, last rune) *state {
	key, _ := binary.Append([]byte{byte(last)}, binary.LittleEndian, places) // it takes this type
	s := m.states[string(key)]
	if s == nil {
		s = &state{moves: unknown.moves, places: places, last: last}
		_, s.matchesHere = m.follow(s, -1)
		m.states[string(key)], m.keyBytes = s, m.keyBytes+len(key)
	}
	return s
}

// follow goes from a state's places, and from the start since a match may begin
// anywhere, to the instructions that want a character. next is -1 at the end.
func (m *Matcher) follow(s *state, next rune) (waiting []*syntax.Inst, found bool) {
	holds, seen := syntax.EmptyOpContext(s.last, next), map[uint32]bool{}
	for todo := append(slices.Clone(s.places), uint32(m.program.Start)); len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		switch inst := &m.program.Inst[todo[0]]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				todo = append(todo, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			waiting = append(waiting, inst)
		}
	}
	return waiting, false
}
