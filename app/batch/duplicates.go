package batch

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/domain/partition"
)

// Duplicates returns a warning for each source that a job has loaded under this Loader's RunID, and that has the
// same bytes as another in its target. It reads the record of every source, so call it once, after the loads.
func (l *Loader) Duplicates(ctx context.Context, job Job) (warnings []string, err error) {
	d, err := l.open(ctx, job)
	if err != nil {
		return nil, err
	}
	sources, err := d.records(ctx, nil)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(sources, func(a, b jobstate.Source) int { return cmp.Compare(a.SourceAt, b.SourceAt) })
	var fresh []*record
	originals := map[string]*record{} // by content
	for _, s := range sources {
		switch {
		case s.Written+s.Quarantined == 0: // it doubles no row
		case s.RunID == l.RunID && s.Job == job.Name:
			fresh = append(fresh, s.Record)
		case originals[s.SHA256] == nil:
			originals[s.SHA256] = s.Record
		}
	}
	for _, r := range fresh {
		original := originals[r.SHA256]
		if original == nil {
			originals[r.SHA256] = r
			continue
		}
		warnings = append(warnings, copyWarning(r.SourceAt, original.SourceAt))
	}
	return warnings, nil
}

// copyWarning allows for Hive directories, which can make other rows of the same bytes.
func copyWarning(source, original string) string {
	outcome := "the target has their rows twice"
	if _, values := partition.Read([]string{source, original}, nil); !reflect.DeepEqual(values[0], values[1]) {
		outcome = "their rows differ only in what their directories say, if at all"
	}
	return fmt.Sprintf("%s has the same bytes as %s, so %s; "+
		"if it is a copy, take one of them away and say on_missing: remove", source, original, outcome)
}

// warningsOf gathers a run's warnings, and logs those that no source has. A job with nothing new costs no request.
func (l *Loader) warningsOf(ctx context.Context, jobs []Job, outcomes []Outcome) (warnings []string) {
	hasNew := map[string]bool{}
	for _, o := range outcomes {
		hasNew[o.Job] = hasNew[o.Job] || o.Status == Loaded || o.Status == Replaced
		if o.Warning != "" {
			warnings = append(warnings, o.Warning)
		}
	}
	for _, job := range jobs {
		if !hasNew[job.Name] {
			continue
		}
		duplicates, err := l.Duplicates(ctx, job)
		if err != nil {
			duplicates = []string{fmt.Sprintf("job %q could not look for copies among its sources: %v", job.Name, err)}
		}
		friend.Of(l.engine).Warn(ctx, duplicates...)
		warnings = append(warnings, duplicates...)
	}
	return warnings
}
