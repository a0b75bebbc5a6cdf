package table

import (
	"context"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// IsAttemptsFile reports whether a file has the name that [Table.Place] would give it.
func IsAttemptsFile(name string) bool {
	_, isOurs := attemptOf(name)
	return isOurs
}

// A Replacement is a file that has been written to take the place of another.
type Replacement struct {
	Old string
	// New is the zero value if no row is left.
	New write.Written
	// Rows are those that Old has, and Dropped those that New lacks.
	Rows    int64
	Dropped []rewrite.Range
	// Encrypted are leaves that the table is to encrypt from now on.
	Encrypted []contract.Path
	// Counts is set by [Table.Replace], unless a rival had removed Old first.
	Counts bool
}

// WarnOfTakeover speaks up if the table is not yet one that only Holonomy writes.
func (t *Table) WarnOfTakeover() {
	if !t.State.Protocol.IsOurs() {
		t.Warn(t.takeoverWarning())
	}
}

// Replace swaps an attempt's files for the old ones in one commit, and removes those that never will count.
func (t *Table) Replace(ctx context.Context, operation string, a Attempt, all []*Replacement, by Author) error {
	err := t.commit(ctx, change{by, operation, nil, func(s *delta.State) (actions []delta.Action, err error) {
		head := s.Head
		for _, r := range all {
			r.Counts = s.Files[r.Old] != nil
			if !r.Counts {
				continue
			}
			head = withEncrypted(head, r.Encrypted)
			own, err := t.actionsOfReplacement(head, s.Files[r.Old], r)
			if err != nil {
				return nil, err
			}
			actions = append(actions, own...)
		}
		if len(encryptedPaths(head)) > len(encryptedPaths(s.Head)) {
			head, err = withStatsColumns(head)
			if err != nil {
				return nil, err
			}
		}
		return slices.Concat(headActions(s.Head, head), actions), a.checkNotAbandoned(s)
	}})
	for _, r := range all {
		r.Counts = r.Counts && err == nil
		if !r.Counts && r.New.Bytes > 0 && !MayCount(err) {
			t.Discard(ctx, r.New.At)
		}
	}
	return err
}

func (t *Table) actionsOfReplacement(head delta.Head, old *delta.Add, r *Replacement) ([]delta.Action, error) {
	sources, err := runsOf(old)
	if err != nil {
		return nil, err
	}
	if sources != nil && sources.rows() != r.Rows {
		return nil, errOtherRows(r.Old)
	}
	changesRows := len(r.Dropped) > 0
	actions := []delta.Action{old.Removal(t.now(), changesRows)}
	if r.New.Bytes == 0 {
		return actions, nil
	}
	add := t.addOf(head, r.New, old.PartitionValues, sources.without(r.Dropped))
	add.DataChange = changesRows
	add.ModificationTime = old.ModificationTime // so that the rows keep their order
	return append(actions, delta.Action{Add: add}), nil
}
