package batch_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

func TestAStoreWithNoConditionalWrites(t *testing.T) {
	for _, refuses := range []bool{false, true} {
		s := newSite(t)
		s.land("a.csv", "1,x,1")
		s.land("b.csv", "2,x,1")
		var conditions atomic.Int64
		create := func(at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
			if opts.IfAbsent {
				conditions.Add(1)
			}
			if opts.IfAbsent && refuses {
				return nil, ports.Errorf(ports.ErrInvalid, "501 NotImplemented")
			}
			return s.Create(t.Context(), at, ports.CreateOptions{})
		}
		lax := s.through(hookedStore{ObjectStore: s.ObjectStore, create: create})
		must(batch.Run(t.Context(), lax.engine, []batch.Job{lax.job}, batch.Options{DryRun: true}))
		if s.filesIn("out") != 0 || conditions.Load() != 0 {
			t.Error("a dry run wrote to the target")
		}
		lax.fails(ports.ErrInvalid, "one_run_at_a_time")
		outcome, _ := batch.Load(t.Context(), lax.engine, lax.job, "in/a.csv")
		if !strings.Contains(outcome.Error, "one_run_at_a_time") || s.filesIn("out") != 0 {
			t.Errorf("got %+v, and %d files", outcome, s.filesIn("out"))
		}

		// Even two jobs of one run may have a source and a target in common.
		conditions.Store(0)
		lax.job.OneRunAtATime = true
		twin := lax.job
		twin.Name = "twin"
		must(batch.Run(t.Context(), lax.engine, []batch.Job{lax.job, twin}, batch.Options{}))
		if conditions.Load() != 1 || s.filesIn("out/k=x") != 2 {
			t.Errorf("%d conditional writes, and %d files", conditions.Load(), s.filesIn("out/k=x"))
		}
		lax.runs("skipped 1+0;skipped 1+0;")
		s.has(1, 2)
	}
}
