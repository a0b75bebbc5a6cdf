package app_test

import (
	"context"
	"errors"
	"iter"
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// An estateFault is what goes wrong at one call to a port.
type estateFault struct {
	err error
	// lasts fails every later call too.
	lasts bool
	// meets is true of the calls at which it can begin.
	meets func(call string) bool
}

var estateFaults = map[string]estateFault{
	"a failure":     {err: ports.ErrUnavailable, meets: func(string) bool { return true }},
	"a lost answer": {err: errAnswerLost, meets: commitsDataset},
	"a death":       {err: ports.ErrUnavailable, lasts: true, meets: changesDataset},
}

// changesDataset leaves out the tests of the store.
func changesDataset(call string) bool { return changesStore(call) && !strings.Contains(call, "_probe") }

func commitsDataset(call string) bool {
	return changesDataset(call) && strings.HasPrefix(call, "store.Commit")
}

// forEachKindOfTarget gives a test a job's directory, and then its table, with row 1 and bad row -2.
func forEachKindOfTarget(t *testing.T, test func(t *testing.T, prepared *estate)) {
	for name, table := range map[string]string{"directory": "", "table": "delta"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			prepared := newEstate(t)
			prepared.job.Table = table
			prepared.land("a.csv", 1, -2)
			prepared.loads("loaded;")
			test(t, prepared)
		})
	}
}

// encryptMeeting has the fault at the nth call that it meets, and returns that call, or "" if there were fewer.
func (e *estate) encryptMeeting(f estateFault, n int64, opts app.EncryptOptions) (victim string, err error) {
	var calls atomic.Int64
	e.intercept(func(call string) error {
		if f.meets(call) && calls.Add(1) == n {
			victim = call
			return f.err
		}
		if f.lasts && calls.Load() >= n {
			return f.err
		}
		return nil
	})
	defer e.before.Store(nil)
	_, err = e.tryEncrypt("t", opts)
	return victim, err
}

func TestEveryCallOfEncryptCanFail(t *testing.T) {
	forEachKindOfTarget(t, func(t *testing.T, prepared *estate) {
		before := prepared.stored()
		for name, f := range estateFaults {
			e := prepared.copyFor(t)
			for n, victim := int64(1), "none yet"; victim != ""; n++ {
				var err error
				victim, err = e.encryptMeeting(f, n, underContract(keyedClients))
				if err != nil && maps.Equal(e.stored(), before) {
					e.restart()
					continue
				}
				e.holds("t", 1)
				if err != nil {
					e.encrypts("t", underContract(keyedClients))
				}
				e.expectProtected("t", keyedClients)
				if f.lasts {
					e.expectJobGoesOn()
				}
				if t.Failed() {
					t.Fatalf("that was %s at call %d, %s, which gave %v", name, n, victim, err)
				}
				e = prepared.copyFor(t)
			}
		}
	})
}

func (e *estate) expectJobGoesOn() {
	e.t.Helper()
	e.job.Contract = keyedClients
	e.loads("skipped;")
	e.land("a.csv", 33, -44)
	e.loads("replaced;")
	e.holds("t", 33)
	e.holds("bad", -44)
}

// The version before a purge has a checkpoint too, if its number is a multiple of ten.
func TestAPurgeThatIsCutAtItsLastStepIsFinished(t *testing.T) {
	for _, kept := range []string{"checkpoint.parquet", "json", "uuid.json.tmp"} {
		e := newEstate(t)
		e.makeForeignTable()
		mend := e.failCalls("store.Commit t/_delta_log/00000000000000000003.json", ports.ErrDenied)
		expectError(t, errorOf(e.tryEncrypt("t", underContract(taggedClients))), ports.ErrDenied)
		mend()
		e.checkpoint("t")
		e.plant("t/_delta_log/00000000000000000002.crc", "MARKER")
		e.plant("t/_delta_log/00000000000000000002.uuid.json.tmp", "MARKER")

		mend = e.failCalls("store.Delete t/_delta_log/00000000000000000002."+kept, ports.ErrDenied)
		expectError(t, errorOf(e.tryEncrypt("t", underContract(taggedClients))), ports.ErrDenied)
		mend()
		e.finds("t", app.VerifyOptions{}, "statistics")
		e.encrypts("t", underContract(taggedClients))
		e.expectProtected("t", taggedClients)
	}
}

// atEachStepOf lets try run in a copy of an estate, while another process acts
// just before its first step, then before its second, until it has no more.
func atEachStepOf(
	prepared *estate, isStep func(call string) bool, try, meanwhile func(*estate) error, check func(*estate),
) {
	t := prepared.t
	for n := int64(1); ; n++ {
		e := prepared.copyFor(t)
		rival := &estate{world: newWorld(t), job: e.job}
		rival.dir = e.dir
		rival.kms = e.kms
		rival.restart(func(c *app.Config) { c.Stores["file"] = blindToUploads{c.Stores["file"].(estateStore)} })
		var steps atomic.Int64
		var rivalErr error
		e.intercept(func(call string) error {
			if isStep(call) && steps.Add(1) == n {
				rivalErr = meanwhile(rival)
			}
			return nil
		})
		err := try(e)
		e.before.Store(nil)
		if steps.Load() < n {
			return
		}
		check(e)
		if err := errors.Join(err, rivalErr); err != nil || t.Failed() {
			t.Fatalf("with the rival before step %d, got %v", n, err)
		}
	}
}

func encryptClients(e *estate) error { return errorOf(e.tryEncrypt("t", underContract(keyedClients))) }

func TestAJobThatReplacesASourceWhileEncryptRunsLosesNothing(t *testing.T) {
	forEachKindOfTarget(t, func(_ *testing.T, prepared *estate) {
		prepared.land("a.csv", 33, -44)
		prepared.job.Contract = keyedClients
		isStep := func(call string) bool { return changesDataset(call) || call == "audit intent" }
		load := func(e *estate) error { return errorOf(e.tryLoad()) }
		atEachStepOf(prepared, isStep, encryptClients, load, func(e *estate) {
			e.holds("t", 33)
			e.holds("bad", -44)
			e.expectProtected("t", keyedClients)
			e.loads("skipped;")
		})
	})
}

func TestEncryptAtEachStepOfAJobLosesNothing(t *testing.T) {
	forEachKindOfTarget(t, func(_ *testing.T, prepared *estate) {
		prepared.land("a.csv", 33, -44)
		loadTwice := func(e *estate) error {
			_, _ = e.tryLoad() // a table refuses it once its contract is out of date
			e.before.Store(nil)
			e.job.Contract = keyedClients
			return errorOf(e.tryLoad())
		}
		atEachStepOf(prepared, changesDataset, loadTwice, encryptClients, func(e *estate) {
			e.holds("t", 33)
			e.holds("bad", -44)
		})
	})
}

// blindToUploads spares a test the wait for those of a writer that it has paused.
type blindToUploads struct{ estateStore }

func (blindToUploads) ListUnfinished(context.Context, ports.Location) iter.Seq2[ports.Unfinished, error] {
	return func(func(ports.Unfinished, error) bool) {}
}
