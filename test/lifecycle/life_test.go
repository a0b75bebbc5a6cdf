// Package lifecycle holds the whole life of a Delta table to a simple model, under rivals, kills and faults.
//
// In each step a few processes run at once, each with an Engine and a fault of its own, while readers go through
// a gateway. Then every read, every new version and every stored file is checked. The seed makes the choices, but
// does not fix how rivals interleave. So a run cannot be repeated exactly, and a failure prints its last steps.
//
//	go test ./test/lifecycle -v -timeout 0 -seed 7 -duration 15m
package lifecycle

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app/batch"
)

var (
	seed     = flag.Uint64("seed", 1, "the first table's seed; each further table takes the next")
	duration = flag.Duration("duration", 0, "go on with further tables for this long")
	steps    = flag.Int("steps", 0, "the steps in a table's life (default 30, or 300 with -duration)")
)

func TestTheLifeOfATable(t *testing.T) {
	const mostLivesToCoverAll = 10
	counts := &counts{of: map[string]int{}}
	start := time.Now()
	for n := uint64(0); time.Since(start) < *duration || (counts.missing() != nil && n < mostLivesToCoverAll); n++ {
		if !t.Run(fmt.Sprint("seed ", *seed+n), func(t *testing.T) { newLife(t, *seed+n, counts).live() }) {
			return
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts.of)) {
		t.Logf("%8d %s", counts.of[name], name)
	}
	if missing := counts.missing(); missing != nil {
		t.Errorf("these never happened: %q", missing)
	}
}

// A life is one table's.
type life struct {
	*site
	model
	random  *rand.Rand
	readers *readers
	counts  *counts
	ticks   atomic.Int64
	diary   []string

	step, steps int
	reruns      []operation

	landed     state
	lastID     int
	lastPerson person

	// oldKeys are replaced, but files may still have them.
	oldKeys                        []string
	lastKey                        int
	sensitiveNotes, encryptedNotes int

	// versions are the last few. Those before oldestKept may be gone.
	versions           map[int64]state
	newest, oldestKept int64
	// hasStrays is for those whose erasure was outlasted, and has not yet been run again.
	hasStrays map[person]bool
	// searched has the people in each file, by its content.
	searched map[string][]person
}

func newLife(t *testing.T, seed uint64, counts *counts) *life {
	l := &life{
		site: newSite(t), model: model{erasures: map[person]erasure{}}, random: rand.New(rand.NewPCG(seed, 0)),
		counts: counts, steps: *steps, versions: map[int64]state{}, hasStrays: map[person]bool{},
	}
	if l.steps == 0 && *duration > 0 {
		l.steps = 300
	} else if l.steps == 0 {
		l.steps = 30
	}
	l.readers = startGateway(l.site)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the last steps were:\n" + strings.Join(l.diary, "\n"))
		}
	})
	return l
}

func (l *life) live() {
	for source := range sources {
		l.deliver(source)
	}
	first := &attempt{operation: l.job("load", batch.Reload{}), fault: &fault{}, span: now()}
	l.runTogether([]*attempt{first}) // readers would find no table yet
	l.check([]*attempt{first}, nil, first.span)

	l.readers.hasFaults.Store(true)
	for l.step = 1; l.step <= l.steps; l.step++ {
		l.takeStep(l.randomAttempts()...)
	}
	l.readers.hasFaults.Store(false)
	l.converge()
}

func (l *life) randomAttempts() (attempts []*attempt) {
	for range 1 + l.random.IntN(4) {
		a := &attempt{fault: randomFault(l.random)}
		if len(l.reruns) > 0 && l.random.IntN(2) == 0 {
			a.operation, l.reruns = l.reruns[0], l.reruns[1:]
		} else {
			a.operation = l.randomOperation()
		}
		attempts = append(attempts, a)
	}
	return attempts
}

// converge reruns what has failed, with no fault and no rival. That leaves the model nothing to choose.
func (l *life) converge() {
	for _, op := range append(l.reruns, l.job("load", batch.Reload{})) {
		l.takeAlone(op)
	}
	if l.settled != l.landed {
		l.Fatal("the table does not have the sources that have landed")
	}
	l.checkQuarantine()
	if names := l.unprotectedFiles(); names != nil {
		l.Fatalf("verify finds fault with %q", names)
	}
}

func (l *life) takeAlone(op operation) { l.takeStep(&attempt{operation: op, fault: &fault{}}) }

// An attempt is an operation in a process of its own.
type attempt struct {
	operation
	span
	trace
	fault  *fault
	rivals []*attempt
	err    error
}

// wasOutlasted reports whether a rival met a fault, and was still running when the attempt last listed the table.
// Such a rival may have stored a file since then, and been unable to delete it.
func (a *attempt) wasOutlasted() bool {
	return slices.ContainsFunc(a.rivals, func(rival *attempt) bool {
		return (rival.fault.hasHarmed() || rival.hasLostUpload()) && rival.end.After(*a.lastListing.Load())
	})
}

// hasLostUpload reports whether a rival erasure or encryption took its upload for a dead writer's.
func (a *attempt) hasLostUpload() bool {
	hasDiscarded := func(rival *attempt) bool { return rival.discarded.Load() }
	return errors.Is(a.err, fs.ErrNotExist) && slices.ContainsFunc(a.rivals, hasDiscarded)
}

func (l *life) takeStep(attempts ...*attempt) {
	step := now()
	reads := l.readers.during(l.Context(), func() { l.runTogether(attempts) })
	step.end = time.Now()
	l.check(attempts, reads, step)
	l.counts.add("steps", 1)
}

func (l *life) runTogether(attempts []*attempt) {
	var all, moving sync.WaitGroup
	moving.Add(len(attempts))
	for _, a := range attempts {
		a.rivals = slices.DeleteFunc(slices.Clone(attempts), func(other *attempt) bool { return other == a })
		ctx, cancel := context.WithCancel(l.Context())
		stop := sync.OnceFunc(moving.Done)
		a.fault.dropContext = cancel
		a.fault.awaitRivals = func() {
			stop()
			moving.Wait()
		}
		engine := l.newEngine(faultyStore{file.New(), a.fault.around, &a.trace}, l.fastClock)
		all.Go(func() {
			defer stop()
			defer cancel()
			a.start = time.Now()
			a.err = a.run(ctx, engine)
			a.end = time.Now()
			if err := engine.Close(); err != nil {
				l.Error(err)
			}
		})
	}
	all.Wait()
}

// fastClock spares erase and encrypt their wait for dead uploads. In time, vacuum takes slow writers for dead too.
func (l *life) fastClock() time.Time {
	return time.Now().Add(time.Duration(l.ticks.Add(1)) * time.Minute)
}

func (l *life) check(attempts []*attempt, reads []read, step span) {
	for _, a := range attempts {
		l.record(a)
	}
	for _, a := range attempts {
		l.checkOutcome(a)
	}
	for _, r := range reads {
		l.checkRead(r, attempts)
	}
	l.settle(step, slices.ContainsFunc(attempts, func(a *attempt) bool { return a.endsHistory }))
	for _, a := range attempts {
		if a.err == nil && a.check != nil {
			a.check(a)
		}
	}
	l.checkNobodyHasReturned()
}

func (l *life) record(a *attempt) {
	met := "no fault"
	if a.fault.isMet.Load() {
		met = a.fault.kind
		l.counts.add("fault: "+met, 1)
	}
	l.note("step %d, from version %d: %s, with %s: %v", l.step, l.newest, a.name, met, a.err)
	if a.record != nil {
		a.record(a)
	}
	if a.err != nil && a.isRerun {
		l.reruns = append(l.reruns, a.operation)
	}
}

func (l *life) checkOutcome(a *attempt) {
	switch {
	case a.err == nil:
		l.counts.add("operation succeeded", 1)
	case a.fault.hasHarmed():
		l.counts.add("operation failed by its fault", 1)
	case a.mayRefuse != nil && a.mayRefuse(a.err):
		l.counts.add("operation refused", 1)
	case len(a.rivals) > 0 && isOvertaken(a.err):
		l.counts.add("operation overtaken by a rival", 1)
	case a.hasLostUpload():
		l.counts.add("operation lost its upload to a rival", 1)
	default:
		l.Fatalf("%s failed for no documented reason: %v", a.name, a.err)
	}
}

func (l *life) note(format string, args ...any) {
	const linesKept = 20
	line := strings.ReplaceAll(fmt.Sprintf(format, args...), l.dir, "")
	l.diary = append(l.diary[max(0, len(l.diary)-linesKept):], line)
}

type counts struct {
	mu sync.Mutex
	of map[string]int
}

func (c *counts) add(name string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.of[name] += n
}

// missing returns what has not yet happened, and must.
func (c *counts) missing() (names []string) {
	wanted := append([]string{"read by the admin", "read by the analyst"}, successes...)
	for _, kind := range faultKinds {
		wanted = append(wanted, "fault: "+kind)
	}
	for _, name := range wanted {
		if c.of[name] == 0 {
			names = append(names, name)
		}
	}
	return names
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
