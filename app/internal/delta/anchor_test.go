package delta

import (
	"testing"
	"time"
)

// cleanAt has a rival commit up to a version, and end the log's history there.
func (l testLog) cleanAt(version int64) {
	l.t.Helper()
	s := l.load()
	for s.Version < version {
		if err := l.Commit(l.t.Context(), s, Info{}, actionsIn(add("rival")), true); err != nil {
			l.t.Fatal(err)
		}
	}
	if err := l.DropHistory(l.t.Context(), s, nil, time.Now()); err != nil {
		l.t.Fatal(err)
	}
}

func (l testLog) expectNothingBefore(version int64) {
	l.t.Helper()
	if strays := must(l.List(l.t.Context())).Before(version); len(strays) > 0 {
		l.t.Errorf("the log still has %v", strays)
	}
}

func TestACommitIntoACleanedLogIsTakenBack(t *testing.T) {
	for name, commits := range map[string][]string{"a change": {creation}, "a creation": nil} {
		t.Run(name, func(t *testing.T) {
			l := newLog(t, commits...)
			slow := l.load()
			l.put(fileOf(0, "json"), creation)
			l.cleanAt(5)
			err := l.Commit(t.Context(), slow, Info{}, actionsIn(creation+add("a")), true)
			expectError(t, err, ErrUnknownOutcome, "cleaned")
			l.expectNothingBefore(5)
		})
	}
}

func TestACreationJustBeforeTheLogsBeginningIsTakenBack(t *testing.T) {
	l := newLog(t)
	slow := l.load()
	l.put(fileOf(0, "json"), creation)
	l.cleanAt(1)
	err := l.Commit(t.Context(), slow, Info{}, actionsIn(creation+add("a")), true)
	expectError(t, err, ErrUnknownOutcome, "cleaned")
	l.expectNothingBefore(1)
}

func TestACleaningUpToAWritersOwnVersionDoesNotFailItsCommit(t *testing.T) {
	l := newLog(t, creation, add("a"))
	s := l.load()
	l.cleanAt(5)
	l.put(fileOf(6, "json"), add("b"))
	if err := l.Refresh(t.Context(), s); err != nil { // which loads the checkpoint of version 5
		t.Fatal(err)
	}
	l.cleanAt(6)
	if err := l.Commit(t.Context(), s, Info{}, actionsIn(add("c")), true); err != nil {
		t.Error(err)
	}
	l.expect(nil, "7: a b c rival")
}

func TestACheckpointOfACleanedVersionIsTakenBack(t *testing.T) {
	l := newLog(t, creation, add("a"))
	slow := l.load()
	l.cleanAt(5)
	if err := l.Checkpoint(t.Context(), slow, time.Now()); err != nil {
		t.Fatal(err)
	}
	l.expectNothingBefore(5)
}

// A stray stays if its writer is killed. A commit that followed it would seem to succeed, and be in no version.
func TestNoWriterBuildsOnAStrayCommit(t *testing.T) {
	for name, stray := range map[string]int{"in place of its own version": 1, "after its own version": 2} {
		t.Run(name, func(t *testing.T) {
			l := newLog(t, creation, add("a"))
			refreshing, committing := l.load(), l.load()
			if err := l.Refresh(t.Context(), committing); err != nil {
				t.Fatal(err)
			}
			l.cleanAt(5)
			l.put(fileOf(stray, "json"), add("stray"))
			if err := l.Refresh(t.Context(), refreshing); err != nil || summary(refreshing) != "5: a rival" {
				t.Errorf("got %q and %v", summary(refreshing), err)
			}
			if err := l.Commit(t.Context(), committing, Info{}, actionsIn(add("b")), true); err == nil {
				t.Error("a commit before the log's beginning succeeded")
			}
		})
	}
}
